//! The full report for a terminal, and errors that point into a file.

use std::fmt::{self, Write};
use std::ops::Range;

use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents, SourceCode,
    SourceSpan, SpanContents,
};

use super::{Report, Style};
use crate::text::{WORKFLOW_COMMAND, is_unprintable, line_number, printable};
use crate::verdict::Severity;
use crate::verdict::{Excerpt, Finding};

pub(super) fn render(report: &Report, style: Style) -> String {
    let mut output = String::new();
    let mut last = None;
    for (target, finding) in report.shown(style) {
        if report.targets.len() > 1 && last.replace(target.title()) != Some(target.title()) {
            output += &format!("{}\n\n", printable(&format!("{}:", target.title())));
        }
        output += &self::finding(finding, style);
        output.push('\n');
    }
    let commands = super::advice::closing(report).into_iter().map(|line| printable(&line) + "\n");
    output + &report.closing(style) + &commands.collect::<String>()
}

fn finding(finding: &Finding, style: Style) -> String {
    let lines: Vec<String> =
        [finding.fault.message.clone()].into_iter().chain(super::story(finding)).map(|line| printable(&line)).collect();
    let title = format!("{}[{}]:", finding.severity.name(), finding.fault.rule.name);
    let mut output = draw(
        &Drawn {
            severity: finding.severity,
            message: lines.join("\n"),
            excerpt: finding.excerpt.as_ref().map(Line::new),
        },
        &title,
        style.has_color,
    );
    // These lines are left without a gutter, so that commands can be copied.
    let entries = super::advice::entries(finding, style.is_verbose);
    let aligned = entries.iter().filter(|entry| entry.is_aligned);
    let width = aligned.map(|entry| entry.heading.len() + 1).max().unwrap_or(0);
    let bold = if style.has_color { anstyle::Style::new().bold() } else { anstyle::Style::new() };
    for entry in entries {
        let mut heading = printable(&format!("{}:", entry.heading));
        for line in entry.lines {
            let _ = writeln!(output, "  {bold}{:width$}{bold:#} {}", std::mem::take(&mut heading), printable(&line));
        }
    }
    output
}

/// An error in a file that the user wrote, with the line and the place in it.
pub fn mistake(message: &str, file: &str, source: &str, range: Range<usize>, has_color: bool) -> String {
    let before = &source[..source.floor_char_boundary(range.start)];
    let start = before.rfind('\n').map_or(0, |end| end + 1);
    let text = source[start..].lines().next().unwrap_or_default();
    let range =
        before.len() - start..text.floor_char_boundary(range.end.saturating_sub(start)).max(before.len() - start);
    let excerpt = Excerpt {
        file: file.to_owned(),
        line: line_number(source, before.len()),
        text: text.to_owned(),
        range,
        label: "here",
    };
    draw(
        &Drawn { severity: Severity::Error, message: printable(message), excerpt: Some(Line::new(&excerpt)) },
        "error:",
        has_color,
    )
}

fn draw(diagnostic: &Drawn, title: &str, has_color: bool) -> String {
    let mut theme = if has_color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let characters = &mut theme.characters;
    characters.error = title.to_owned();
    characters.warning = title.to_owned();
    characters.advice = title.to_owned();
    // Wrapping would split paths.
    let handler =
        GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_links(false).with_context_lines(0);
    let mut output = String::new();
    let _ = handler.render_report(&mut output, diagnostic);
    // miette indents its title line; a report is easier to scan with titles at the margin.
    output.trim_start().to_owned()
}

#[derive(Debug)]
struct Drawn {
    severity: Severity,
    message: String,
    excerpt: Option<Line>,
}

/// One line of a file, which knows its number.
#[derive(Debug)]
struct Line {
    file: String,
    number: usize,
    column: usize,
    text: String,
    range: Range<usize>,
    label: &'static str,
}

impl Line {
    fn new(excerpt: &Excerpt) -> Self {
        /// How many bytes are shown on each side of where the range starts. A generated file may be one line.
        const REACH: usize = 160;
        let line = &excerpt.text;
        let range = &excerpt.range;
        let start = line.floor_char_boundary(range.start.saturating_sub(REACH));
        let end = line.floor_char_boundary(range.start + REACH);
        // Each replacement is as long as what it replaces, so that the range still fits.
        let shown = line[start..end].replace(WORKFLOW_COMMAND, "# [");
        let text = shown.chars().map(|c| if is_unprintable(c) { " ".repeat(c.len_utf8()) } else { c.to_string() });
        Self {
            file: printable(&excerpt.file),
            number: excerpt.line,
            column: range.start,
            text: text.collect(),
            range: range.start.min(end) - start..range.end.min(end) - start,
            label: excerpt.label,
        }
    }
}

impl SourceCode for Line {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        Ok(Box::new(MietteSpanContents::new_named(
            self.file.clone(),
            self.text.as_bytes(),
            (0..self.text.len()).into(),
            self.number - 1,
            self.column,
            1,
        )))
    }
}

impl fmt::Display for Drawn {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Drawn {}

impl Diagnostic for Drawn {
    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
            Severity::Note => miette::Severity::Advice,
        })
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.excerpt.as_ref().map(|line| line as &dyn SourceCode)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.excerpt.iter().map(|line| LabeledSpan::at(line.range.clone(), line.label))))
    }
}
