//! The code cells of a Jupyter notebook. Outputs, which can be most of the file, are passed over and never built.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};

use crate::text;

#[derive(Deserialize)]
struct Notebook {
    cells: Option<Vec<Cell>>,
    /// Format 3 keeps its cells here.
    #[serde(default)]
    worksheets: Vec<Worksheet>,
}

#[derive(Deserialize)]
struct Worksheet {
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: CellType,
    #[serde(default, deserialize_with = "joined")]
    source: String,
    /// What format 3 calls the source of a code cell.
    #[serde(default, deserialize_with = "joined")]
    input: String,
}

/// Any other type is refused, since passing over a cell that holds code would hide its imports.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum CellType {
    Code,
    Markdown,
    Raw,
    /// This field and the next are those of a notebook of format 3.
    Heading,
    Html,
}

pub(super) fn code_cells(json: String) -> Result<Vec<String>, String> {
    let notebook: Notebook = serde_json::from_slice(&with_finite_numbers(json.into_bytes()))
        .map_err(|error| format!("it is not a notebook: {error}"))?;
    let cells = notebook.cells.or(notebook.worksheets.into_iter().next().map(|sheet| sheet.cells));
    let cells = cells.ok_or("it is not a notebook: it has no list of cells")?.into_iter();
    let source = |cell: Cell| if cell.source.is_empty() { cell.input } else { cell.source };
    Ok(cells.filter(|cell| cell.cell_type == CellType::Code).map(source).collect())
}

/// The name of the kernel that a notebook was last run with.
pub fn kernel_name(bytes: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Described {
        metadata: serde_json::Value,
    }
    let notebook: Described = serde_json::from_slice(&with_finite_numbers(text::decode(bytes).into_bytes())).ok()?;
    Some(notebook.metadata.pointer("/kernelspec/name")?.as_str()?.to_owned())
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. Each becomes a number of its length, so columns stay right.
fn with_finite_numbers(mut json: Vec<u8>) -> Vec<u8> {
    let mut at = 0;
    let mut is_in_string = false;
    while let Some(&byte) = json.get(at) {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => at += 1,
            b'N' if !is_in_string && json[at..].starts_with(b"NaN") => json[at..][.."NaN".len()].fill(b'1'),
            b'I' if !is_in_string && json[at..].starts_with(b"Infinity") => json[at..][.."Infinity".len()].fill(b'1'),
            _ => {}
        }
        at += 1;
    }
    json
}

/// Text is stored as one string, or as a list of its lines.
fn joined<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    struct Lines;

    impl<'de> Visitor<'de> for Lines {
        type Value = String;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("text, or a list of lines")
        }

        fn visit_unit<E: de::Error>(self) -> Result<String, E> {
            Ok(String::new())
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<String, E> {
            Ok(text.to_owned())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut lines: A) -> Result<String, A::Error> {
            std::iter::from_fn(|| lines.next_element::<String>().transpose()).collect()
        }
    }
    deserializer.deserialize_any(Lines)
}

#[cfg(test)]
mod tests {
    use super::code_cells;

    #[test]
    fn a_cell_of_no_known_type_is_refused() {
        let refusal = code_cells(r#"{"cells": [{"cell_type": "Code", "source": "import a"}]}"#.to_owned());
        assert!(refusal.unwrap_err().contains("unknown variant `Code`"));
    }

    #[test]
    fn outputs_may_hold_whatever_python_writes() {
        let outputs = format!(r#"[NaN, -Infinity, Infinity, 1e999, "\ud83d", {}{}]"#, "[".repeat(999), "]".repeat(999));
        let cell = format!(r#"{{"cell_type": "code", "outputs": {outputs}, "source": ["a = \"NaN\\\\\"\n", "NaN"]}}"#);
        assert_eq!(code_cells(format!(r#"{{"cells": [{cell}]}}"#)).unwrap(), ["a = \"NaN\\\\\"\nNaN"]);
    }
}
