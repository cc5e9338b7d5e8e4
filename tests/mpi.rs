//! The binary under a real `mpirun`. It is apart from the suite, so that it can be built alone.

#[path = "suite/agreement.rs"]
mod agreement;
#[expect(dead_code, reason = "the suite uses the rest")]
#[path = "suite/command.rs"]
mod command;

use std::process::Command;

use agreement::assert_one_answer;
use command::{BINARY, Folder, assert_fails, report};

/// Lets Open MPI run as root, on more ranks than cores, and with no network. Others ignore these.
const OPEN_MPI: [(&str, &str); 6] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_btl", "^tcp"),
    ("MPIEXEC_TIMEOUT", "120"),
];

fn mpirun(folder: &Folder, ranks: usize, arguments: &str) -> Command {
    let mut command = Command::new("mpirun");
    command.current_dir(folder.path("")).envs(OPEN_MPI).args(["-n", &ranks.to_string(), BINARY]);
    command.args(arguments.split_whitespace());
    command
}

#[test]
fn one_two_and_three_ranks_give_one_answer() {
    let wall = "wall.msh --conductivity wool=0.1 --dirichlet inside=1+y --robin outside=3,y^2 \
                --probe 0.13,0.57 --tolerance 1e-12";
    for job in ["--refine 4 --degree 3", "--max-dofs 3000", "--end 0.1 --step 0.02"] {
        let (folder, arguments) = (Folder::new(), format!("{wall} {job}"));
        let alone = report(&mut mpirun(&folder, 1, &arguments));
        for ranks in [2, 3] {
            let found = report(&mut mpirun(&folder, ranks, &arguments));
            assert_eq!(found["ranks"], ranks);
            assert_one_answer(&format!("{job} on {ranks} ranks"), &alone, &found);
            let result = found["outputs"][0].as_str().unwrap();
            assert!(!result.ends_with(".vtu") && folder.path(result).is_file(), "{result}");
        }
    }
}

#[test]
fn input_that_one_rank_refuses_ends_all_with_one_message() {
    let folder = Folder::new();
    for corner in ["y<0.1", "y>0.9"] {
        let arguments = format!("wall.msh --refine 3 --conductivity if({corner},-1,1)");
        let output = mpirun(&folder, 3, &arguments).output().unwrap();
        assert_fails(&output, 2, &["conductivity"]);
        assert_eq!(String::from_utf8_lossy(&output.stderr).matches("error: ").count(), 1);
        assert!(folder.list("output").is_empty());
    }
}
