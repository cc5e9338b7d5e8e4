//! VTK's XML format for unstructured grids.
//!
//! vtkio encodes the arrays, and the few tags around them are streamed here. Its own writer copies
//! the document once for each level of nesting, and misses an error in the last write.

use std::io::{self, BufWriter, Write};
use std::iter::repeat_n;
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::{BytesEnd, BytesStart, BytesText, Event};
use vtkio::model::{ByteOrder, IOBuffer};
use vtkio::xml::{Compressor, Data, DataArray, EncodingInfo, ScalarType};

use super::cells::{CellStyle, Layout};
use super::folder::PIECES;
use super::save;
use crate::Result;
use crate::analysis::{Footprint, Picture, PictureField};
use crate::problem::{Problem, Regime};

/// The cell fields that hold whole numbers.
const INTEGER_FIELDS: [&str; 2] = ["region", "level"];

const ENCODING: EncodingInfo = EncodingInfo {
    byte_order: ByteOrder::LittleEndian,
    header_type: ScalarType::UInt64,
    compressor: Compressor::LZ4,
    compression_level: 1,
};

const FILE_ATTRIBUTES: [(&str, &str); 5] = [
    ("type", "UnstructuredGrid"),
    // Under an earlier version, VTK silently reads hexahedra in an older node order.
    ("version", "2.2"),
    ("byte_order", "LittleEndian"),
    ("header_type", "UInt64"),
    ("compressor", "vtkLZ4DataCompressor"),
];

/// Writes `picture` for ParaView. An earlier file at `path` is replaced only by a complete one.
pub fn write_vtu(path: impl AsRef<Path>, picture: Picture, style: CellStyle) -> Result<()> {
    let vtu = Vtu::new(picture, style);
    save(path.as_ref(), |out| vtu.write(out))
}

/// A picture, compressed and ready to be written anywhere.
pub struct Vtu {
    points: usize,
    cells: usize,
    /// The children of the piece, by tag.
    sections: [(&'static str, Vec<DataArray>); 4],
}

impl Vtu {
    /// About how many points the result of `problem` has before any local refinement, and the peak
    /// of memory while it is made. That can be above the peak of the solve.
    pub fn footprint(problem: &Problem) -> Footprint {
        // Fitted to the resident memory of runs in 3D.
        const BYTES_PER_POINT: f64 = 100.0;
        const BYTES_PER_MODE: f64 = 20.0;
        const BYTES_PER_CELL_NODE: f64 = 22.0;
        let (dimension, degree) = (problem.mesh.dimension() as i32, problem.degree as f64);
        let cells =
            problem.mesh.cell_count() as f64 * (problem.refine as f64).exp2().powi(dimension);
        let [points, nodes] = [degree, degree + 1.0].map(|along| cells * along.powi(dimension));
        let modes =
            if let Regime::Eigen(modes) = &problem.regime { modes.count as f64 } else { 0.0 };
        let bytes =
            (BYTES_PER_POINT + BYTES_PER_MODE * modes) * points + BYTES_PER_CELL_NODE * nodes;
        Footprint { dofs: points as usize, bytes: bytes as usize }
    }

    /// Encodes `picture`. Its arrays are taken one at a time, which keeps the peak of memory low.
    pub fn new(picture: Picture, style: CellStyle) -> Self {
        let layout = Layout::new(picture.dimension, picture.degree, style);
        let (points, cells) = (picture.points.len(), layout.count(&picture.cells));
        let coordinates = encode("Points", 3, IOBuffer::F64(picture.points.into_flattened()));
        let point_data = (picture.point_fields.into_iter())
            .map(|field| encode(&field.name, field.components, IOBuffer::F64(field.values)));
        let cell_data = picture.cell_fields.iter().map(|field| cell_field(field, layout.parts()));
        let sections = [
            ("PointData", point_data.collect()),
            ("CellData", cell_data.collect()),
            ("Points", vec![coordinates]),
            (
                "Cells",
                layout.arrays(picture.cells).map(|(name, data)| encode(name, 1, data)).into(),
            ),
        ];
        Self { points, cells, sections }
    }

    /// Writes the file's bytes to `out`.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut xml = Writer::new_with_indent(BufWriter::new(out), b' ', 2);
        let (points, cells) = (self.points.to_string(), self.cells.to_string());
        let counts = [("NumberOfPoints", &*points), ("NumberOfCells", &*cells)];
        element(&mut xml, "VTKFile", &FILE_ATTRIBUTES, |xml| {
            element(xml, "UnstructuredGrid", &[], |xml| {
                element(xml, "Piece", &counts, |xml| {
                    self.sections.iter().try_for_each(|(tag, arrays)| section(xml, tag, arrays))
                })
            })
        })?;
        xml.into_inner().flush()
    }

    /// Whether it has no cells, which a file must have.
    pub(super) fn is_empty(&self) -> bool {
        self.cells == 0
    }

    /// Writes the `.pvtu` that lists `pieces` with the same arrays as this one.
    pub(super) fn write_list(&self, pieces: &[String], out: impl Write) -> io::Result<()> {
        let mut xml = Writer::new_with_indent(BufWriter::new(out), b' ', 2);
        let mut attributes = FILE_ATTRIBUTES;
        attributes[0].1 = "PUnstructuredGrid";
        element(&mut xml, "VTKFile", &attributes, |xml| {
            element(xml, "PUnstructuredGrid", &[("GhostLevel", "0")], |xml| {
                for (tag, arrays) in &self.sections[..3] {
                    element(xml, &format!("P{tag}"), &shown(tag, arrays), |xml| {
                        arrays.iter().try_for_each(|array| {
                            emit(xml, Event::Empty(heading("PDataArray", array)))
                        })
                    })?;
                }
                pieces.iter().try_for_each(|piece| {
                    emit(
                        xml,
                        Event::Empty(
                            BytesStart::new("Piece")
                                .with_attributes([(PIECES.attribute, &**piece)]),
                        ),
                    )
                })
            })
        })?;
        xml.into_inner().flush()
    }
}

fn encode(name: &str, components: usize, data: IOBuffer) -> DataArray {
    let array = DataArray::from_io_buffer(data, ENCODING).expect("LZ4 into memory cannot fail");
    array.with_name(name).with_num_comp(components as u32)
}

/// Encodes `field`, with each cell's value repeated for its `parts`.
fn cell_field(field: &PictureField, parts: usize) -> DataArray {
    let cells = field.values.chunks(field.components);
    let values = cells.flat_map(|cell| repeat_n(cell, parts)).flatten().copied();
    let data = match INTEGER_FIELDS.contains(&&*field.name) {
        true => IOBuffer::I32(values.map(|value| value as i32).collect()),
        false => IOBuffer::F64(values.collect()),
    };
    encode(&field.name, field.components, data)
}

fn section<W: Write>(xml: &mut Writer<W>, tag: &str, arrays: &[DataArray]) -> io::Result<()> {
    element(xml, tag, &shown(tag, arrays), |xml| {
        arrays.iter().try_for_each(|array| data_array(xml, array))
    })
}

/// The first scalar and vector at the points are what a viewer shows at first.
fn shown<'a>(tag: &str, arrays: &'a [DataArray]) -> Vec<(&'static str, &'a str)> {
    let shown = [("Scalars", 1), ("Vectors", 3)].into_iter().filter_map(|(role, components)| {
        let array = arrays.iter().find(|array| array.num_comp == components)?;
        (tag == "PointData").then_some((role, array.name.as_str()))
    });
    shown.collect()
}

fn heading(tag: &'static str, array: &DataArray) -> BytesStart<'static> {
    let (scalar, components) = (format!("{:?}", array.scalar_type), array.num_comp.to_string());
    let attributes =
        [("type", &*scalar), ("Name", &*array.name), ("NumberOfComponents", &*components)];
    BytesStart::new(tag).with_attributes(attributes)
}

fn data_array<W: Write>(xml: &mut Writer<W>, array: &DataArray) -> io::Result<()> {
    let [Data::Data(base64)] = &array.data[..] else { unreachable!("`encode` makes one text") };
    emit(xml, Event::Start(heading("DataArray", array).with_attributes([("format", "binary")])))?;
    emit(xml, Event::Text(BytesText::from_escaped(base64)))?;
    emit(xml, Event::End(BytesEnd::new("DataArray")))
}

fn element<W: Write>(
    xml: &mut Writer<W>,
    tag: &str,
    attributes: &[(&str, &str)],
    content: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    emit(xml, Event::Start(BytesStart::new(tag).with_attributes(attributes.iter().copied())))?;
    content(xml)?;
    emit(xml, Event::End(BytesEnd::new(tag)))
}

fn emit<W: Write>(xml: &mut Writer<W>, event: Event) -> io::Result<()> {
    xml.write_event(event).map_err(|error| match error {
        quick_xml::Error::Io(cause) => io::Error::new(cause.kind(), cause),
        other => io::Error::other(other),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_a_disk_that_fills_at_any_byte_is_noticed() {
        let field = PictureField { name: "<\"a\">".into(), components: 1, values: vec![2.0, 3.0] };
        let picture = Picture {
            dimension: 1,
            degree: 1,
            points: vec![[0.0; 3], [1.0; 3]],
            cells: vec![0, 1],
            point_fields: vec![field],
            cell_fields: Vec::new(),
        };
        let vtu = Vtu::new(picture, CellStyle::Lagrange);
        let mut bytes = Vec::new();
        vtu.write(&mut bytes).unwrap();
        assert!(str::from_utf8(&bytes).unwrap().contains("Name=\"&lt;&quot;a&quot;&gt;\""));
        for room in 0..bytes.len() {
            assert_eq!(vtu.write(&mut bytes[..room]).unwrap_err().kind(), io::ErrorKind::WriteZero);
        }
    }
}
