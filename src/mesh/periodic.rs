//! Joins periodic sides, part by part. Merging vertices first would confuse the edges and faces of
//! a mesh that is only one or two cells across.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::builder::Link;
use super::groups::entity_word;
use super::pattern::Turn;
use super::topology::{Part, Topology};
use super::{Point, Refusal, Vector, place};

/// A link, as a map from vertices of the copy to those of its original.
pub(super) struct Match<'a> {
    link: &'a Link,
    pub originals: HashMap<u32, u32>,
}

/// Matches the vertices of each link between sides, by its pairs and by its transform.
pub(super) fn match_vertices<'a>(
    links: &'a [Link],
    dimension: usize,
    vertex_of: impl Fn(u32) -> Option<u32>,
    points: &[Point],
    scale: f64,
    size: f64,
) -> Result<Vec<Match<'a>>, Refusal> {
    let tree = std::cell::LazyCell::new(|| {
        RTree::bulk_load(points.iter().zip(0..).map(|(&p, v)| GeomWithData::new(p, v)).collect())
    });
    let mut matches = Vec::new();
    for link in links.iter().filter(|link| link.dimension.is_none_or(|d| d + 1 == dimension)) {
        let pairs = link.pairs.iter();
        let pairs = pairs.filter_map(|&(copy, original)| vertex_of(copy).zip(vertex_of(original)));
        let mut originals: HashMap<u32, u32> = pairs.collect();
        let mut unpaired: Vec<u32> = link.members.iter().filter_map(|&n| vertex_of(n)).collect();
        unpaired.retain(|vertex| !originals.contains_key(vertex));
        // If the file does not say where the copy lies, it is wherever the transform fits.
        let is_located = !(link.pairs.is_empty() && link.members.is_empty());
        if !is_located {
            unpaired.extend(0..points.len() as u32);
        }
        let inverse = link.transform.and_then(|transform| transform.try_inverse());
        for vertex in unpaired {
            let at = Vector::from(points[vertex as usize]);
            let original = inverse.and_then(|inverse| {
                let image = inverse.transform_point(&(at / scale).into()).coords * scale;
                let within = 1e-6 * size + 16.0 * f64::EPSILON * at.amax();
                let near = tree.locate_within_distance(image.into(), within * within);
                let distance =
                    |found: &GeomWithData<Point, u32>| (image - Vector::from(*found.geom())).norm();
                near.min_by(|a, b| distance(a).total_cmp(&distance(b))).map(|found| found.data)
            });
            match original {
                Some(original) => drop(originals.insert(vertex, original)),
                None if is_located || inverse.is_none() => return Err(mismatch(link, at)),
                None => {}
            }
        }
        matches.push(Match { link, originals });
    }
    Ok(matches)
}

fn mismatch(link: &Link, at: Vector) -> Refusal {
    format!(
        "{} does not match its original near {}. In Gmsh, declare the pair with `Periodic` before \
         meshing, give both sides the same Transfinite and Recombine settings, and save as MSH 4.1",
        link.name,
        place(at)
    )
}

/// The place in another part's own order of each vertex of a part, by its own place.
type Places = [usize; 4];
const SAME: Places = [0, 1, 2, 3];

/// A part that has been given up for another.
#[derive(Clone, Copy)]
struct Alias {
    entity: u32,
    places: Places,
    /// The number of entities that either carries.
    count: u32,
}

/// The parts that were given up, by their first entity.
#[derive(Default)]
struct Aliases(BTreeMap<u32, Alias>);

impl Aliases {
    fn resolve(&self, mut entity: u32) -> (u32, Places) {
        let mut places = SAME;
        while let Some(alias) = self.0.get(&entity) {
            (entity, places) = (alias.entity, places.map(|place| alias.places[place]));
        }
        (entity, places)
    }

    /// Joins two parts, vertex to vertex. Fails if that would fold a part onto itself.
    fn join(&mut self, topology: &Topology, rings: [&[u32]; 2]) -> Option<()> {
        let n = rings[0].len();
        let parts = [*topology.find(rings[0]).first()?, *topology.find(rings[1]).first()?];
        let mut ends = [0, 1].map(|end| {
            let (entity, places) = self.resolve(topology.entity(parts[end]));
            let turn = Turn::of(rings[end]);
            (entity, SAME.map(|k| if k < n { places[turn.place(k, n)] } else { k }))
        });
        ends.sort_unstable();
        let [(kept, kept_places), (dropped, dropped_places)] = ends;
        if kept == dropped {
            return (kept_places == dropped_places).then_some(());
        }
        let mut places = SAME;
        (0..n).for_each(|k| places[dropped_places[k]] = kept_places[k]);
        let count = topology.pieces.pattern(parts[0].piece).entity_count(parts[0].part);
        self.0.insert(dropped, Alias { entity: kept, places, count });
        Some(())
    }

    /// Puts the kept parts in place of the others, and closes the gaps in the numbering.
    fn apply(&self, topology: &mut Topology) {
        let dropped: Vec<u32> = self.0.keys().copied().collect();
        let mut gaps = vec![0];
        self.0.values().for_each(|alias| gaps.push(gaps[gaps.len() - 1] + alias.count));
        let renumber = |entity: u32| match dropped.binary_search(&entity) {
            Err(before) => (entity - gaps[before], None),
            Ok(_) => {
                let (kept, places) = self.resolve(entity);
                (kept - gaps[dropped.partition_point(|&e| e < kept)], Some(places))
            }
        };
        let (pieces, stride) = (topology.pieces, topology.turns.len() / topology.pieces.list.len());
        let rows =
            topology.entities.par_chunks_mut(stride).zip(topology.turns.par_chunks_mut(stride));
        rows.enumerate().for_each(|(piece, (entities, turns))| {
            for (part, corners) in pieces.pattern(piece).parts.iter().enumerate() {
                let (n, places);
                (n, (entities[part], places)) = (corners.len(), renumber(entities[part]));
                if let Some(places) = places {
                    let ring: Vec<_> =
                        (0..n).map(|k| places[turns[part].place(k, n)] as u32).collect();
                    turns[part] = Turn::of(&ring);
                }
            }
        });
        topology.vertex_entities.par_iter_mut().for_each(|entity| *entity = renumber(*entity).0);
        topology.entity_count -= gaps[dropped.len()] as usize;
    }
}

/// What periodicity has made one.
#[derive(Default)]
pub(super) struct Joins {
    /// Sides that are no longer on the boundary, ascending.
    pub sides: Vec<Part>,
    pub vertices: Vec<(u32, u32)>,
}

/// Joins each boundary side whose vertices are all copies to its original.
pub(super) fn join(
    topology: &mut Topology,
    matches: &[Match],
    points: &[Point],
    warnings: &mut Vec<String>,
) -> Result<Joins, Refusal> {
    let (mut aliases, mut joins) = (Aliases::default(), Joins::default());
    for Match { link, originals } in matches {
        let before = joins.sides.len();
        for &side in &topology.boundary {
            let ring = topology.pieces.ring(side.piece, side.part);
            let image: Option<Vec<u32>> = ring.iter().map(|v| originals.get(v).copied()).collect();
            let Some(image) = image else { continue };
            let refuse = || mismatch(link, points[ring[0] as usize].into());
            match topology.find(&image)[..] {
                [original] if original == side => continue,
                [original]
                    if topology.pieces.ring(original.piece, original.part).len() == ring.len() =>
                {
                    joins.sides.extend([side, original]);
                }
                // The original lies inside the mesh: the link only served to copy a mesh.
                [_, _] => continue,
                _ => return Err(refuse()),
            }
            let n = ring.len();
            for k in 0..n {
                joins.vertices.push((ring[k], image[k]));
                aliases.join(topology, [&ring[k..=k], &image[k..=k]]).ok_or_else(refuse)?;
                if n > 2 {
                    let edges = [&ring[..], &image].map(|ring| [ring[k], ring[(k + 1) % n]]);
                    aliases.join(topology, [&edges[0], &edges[1]]).ok_or_else(refuse)?;
                }
            }
            aliases.join(topology, [&ring, &image]).ok_or_else(refuse)?;
        }
        if joins.sides.len() == before {
            let name = &link.name;
            warnings
                .push(format!("{name} or its original is not on the boundary, and was not joined"));
        }
    }
    if joins.sides.is_empty() {
        let word = entity_word(topology.pieces.pattern(0).shape.dimension() - 1);
        return Err(format!(
            "the problem is periodic, but the mesh declares no periodic {word}s on its boundary. \
             In Gmsh, pair them with `Periodic`, as in `Periodic Curve{{2}} = {{4}} \
             Translate{{1, 0, 0}};`, and save as MSH 4.1: version 2.2 keeps only the pairs that \
             are in physical groups"
        ));
    }
    aliases.apply(topology);
    joins.sides.sort_unstable();
    joins.sides.dedup();
    Ok(joins)
}
