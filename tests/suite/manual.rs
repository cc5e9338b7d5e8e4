//! The manual and the schema say what the product does.

use std::fs;

use serde_json::Value;

use crate::command::{Folder, assert_fails, repository};

fn page(name: &str) -> String {
    fs::read_to_string(repository(name)).unwrap()
}

/// Commands are run, a TOML block is the user's edit, and a text block is part of the last output.
/// Gmsh's work is taken from `meshes/`, and ParaView's file only has to exist.
#[test]
fn the_tutorial_goes_as_it_is_written() {
    let (folder, tutorial) = (Folder::new(), page("docs/tutorial.md"));
    let (mut printed, mut shown) = (String::new(), 0);
    for block in tutorial.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        match language {
            "geo" => assert!(page("meshes/heat-sink.geo").contains(text), "{text}"),
            "toml" => fs::write(folder.path("heat-sink.toml"), text).unwrap(),
            "text" => {
                assert_eq!(text.lines().find(|&line| !printed.contains(line)), None, "{printed}");
                shown += 1;
            }
            _ => text.lines().for_each(|line| match line.split_once(' ').unwrap() {
                ("gmsh", "-3 heat-sink.geo") => {
                    let mesh = repository("meshes/heat-sink.msh");
                    fs::copy(mesh, folder.path("heat-sink.msh")).unwrap();
                }
                ("fem-solve", arguments) => printed = folder.printed(arguments),
                ("paraview", result) => assert!(folder.path(result).is_file()),
                _ => panic!("cannot follow `{line}`"),
            }),
        }
    }
    assert!(shown >= 3);
}

#[test]
fn links_lead_to_files_and_headings() {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    for path in pages.chain(["README.md", "CHANGELOG.md"].map(repository)) {
        let text = fs::read_to_string(&path).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{path:?}: {link}");
            let is_heading = |line: &str| {
                let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                line.starts_with('#') && title.replace(['`', ',', '.', ':', '\''], "") == anchor
            };
            let found =
                anchor.is_empty() || fs::read_to_string(target).unwrap().lines().any(is_heading);
            assert!(found, "{path:?}: {link}");
        }
    }
}

/// The dotted keys that hold no table, with `NAME` for those that the user chooses.
fn leaves(path: &str, schema: &Value) -> Vec<String> {
    let table = schema.pointer("/anyOf/0/items").unwrap_or(schema);
    match (table["properties"].as_object(), &table["additionalProperties"]) {
        (Some(keys), _) => {
            keys.iter().flat_map(|(key, inner)| leaves(&format!("{path}.{key}"), inner)).collect()
        }
        (None, Value::Null) => vec![path[1..].to_owned()],
        (None, named) => leaves(&format!("{path}.NAME"), named),
    }
}

#[test]
fn each_key_of_the_schema_is_checked_by_the_reader_and_is_in_the_manual() {
    let folder = Folder::new();
    let keys = leaves("", &serde_json::from_str(&folder.printed("--generate schema")).unwrap());
    assert!(keys.iter().any(|key| key == "boundary.NAME.robin.ambient"));
    let manual = ["problem-file", "transient", "eigenmodes"].map(|p| page(&format!("docs/{p}.md")));
    for key in keys {
        fs::write(folder.path("job.toml"), format!("{key} = 2000-01-01")).unwrap();
        assert_fails(&folder.run("job.toml"), 2, &[&format!("job.toml:1: {key}: expected")]);
        let last = key.trim_end_matches(".NAME").rsplit('.').next().unwrap();
        let forms = [format!("`{last}"), format!("{last} = "), format!("[{last}]")];
        assert!(forms.iter().any(|form| manual.concat().contains(form)), "{key}");
    }
}
