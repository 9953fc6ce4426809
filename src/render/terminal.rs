//! Lays Markdown out for a terminal.

use comfy_table::{
    CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, Table, TableStyle, Width,
};
use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};
use textwrap::core::display_width;

/// What the terminal can show.
#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub styled: bool,
}

const BOLD: &str = "\x1b[1m";
const CODE: &str = "\x1b[36m";
const PLAIN: &str = "\x1b[0m";
/// Stands for a space inside a command, which must not wrap.
const UNBROKEN: char = '\u{a0}';

/// The state of a walk over Markdown events.
#[derive(Default)]
struct Layout {
    out: String,
    /// The text of the open block or cell.
    text: String,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    /// The bullet or number that the next line starts with.
    marker: String,
    rows: Vec<Vec<String>>,
    /// The alignment of each column, while a table is open.
    alignments: Option<Vec<Alignment>>,
}

/// Markdown as wrapped text and aligned tables.
pub fn for_terminal(markdown: &str, screen: Screen) -> String {
    let mut layout = Layout::default();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        layout.add(event, screen);
    }
    layout.out.trim_end().to_owned() + "\n"
}

impl Layout {
    fn add(&mut self, event: Event, screen: Screen) {
        let style = |code: &'static str| {
            if screen.styled && self.alignments.is_none() {
                code
            } else {
                ""
            }
        };
        match event {
            Event::Text(text) => self.text.push_str(&text),
            Event::Code(code) if self.alignments.is_some() => self.text.push_str(&code),
            Event::Code(code) => self.add_code(&code, screen),
            Event::SoftBreak => self.text.push(' '),
            Event::Start(Tag::Strong | Tag::Heading { .. }) => self.text.push_str(style(BOLD)),
            Event::End(TagEnd::Strong) => self.text.push_str(style(PLAIN)),
            Event::End(TagEnd::Heading(_)) => {
                self.text.push_str(style(PLAIN));
                self.flush(screen);
                self.out.push('\n');
            }
            Event::End(TagEnd::Paragraph) => {
                self.flush(screen);
                self.end_block();
            }
            Event::Start(Tag::List(first)) => {
                self.flush(screen);
                self.lists.push(first);
            }
            Event::Start(Tag::Item) => self.start_item(),
            Event::End(TagEnd::Item) | Event::Start(Tag::CodeBlock(_)) => self.flush(screen),
            Event::End(TagEnd::List(_)) => {
                self.lists.pop();
                self.end_block();
            }
            Event::End(TagEnd::CodeBlock) => {
                let code = std::mem::take(&mut self.text);
                let indent = " ".repeat(2 + 3 * self.lists.len());
                self.out.push_str(&textwrap::indent(&code, &indent));
                self.end_block();
            }
            Event::Start(Tag::Table(alignments)) => self.alignments = Some(alignments),
            Event::Start(Tag::TableHead | Tag::TableRow) => self.rows.push(Vec::new()),
            Event::End(TagEnd::TableCell) => {
                if let Some(row) = self.rows.last_mut() {
                    row.push(std::mem::take(&mut self.text));
                }
            }
            Event::End(TagEnd::Table) => {
                let rows = std::mem::take(&mut self.rows);
                let alignments = self.alignments.take().unwrap_or_default();
                self.out.push_str(&table(rows, &alignments, screen.width));
                self.out.push_str("\n\n");
            }
            _ => {}
        }
    }

    fn add_code(&mut self, code: &str, screen: Screen) {
        let [open, close] = if screen.styled {
            [CODE, PLAIN]
        } else {
            ["`"; 2]
        };
        self.text.extend([open, &unbroken(code), close]);
    }

    fn start_item(&mut self) {
        if let Some(Some(number)) = self.lists.last_mut() {
            self.marker = format!("{number}.");
            *number += 1;
        } else {
            self.marker = "-".into();
        }
    }

    /// Wraps the open text, and writes it out.
    fn flush(&mut self, screen: Screen) {
        if self.text.is_empty() {
            return;
        }
        let indent = " ".repeat(3 * self.lists.len());
        let marker = std::mem::take(&mut self.marker);
        let first_indent = match indent.len() {
            0 => String::new(),
            width => format!("{:>width$}", marker + " "),
        };
        let options = textwrap::Options::new(screen.width)
            .break_words(false)
            .initial_indent(&first_indent)
            .subsequent_indent(&indent);
        let text = std::mem::take(&mut self.text);
        self.out.push_str(&wrapped(&text, options));
        self.out.push('\n');
    }

    fn end_block(&mut self) {
        if self.lists.is_empty() {
            self.out.push('\n');
        }
    }
}

/// The text with spaces at which `wrapped` does not break.
fn unbroken(text: &str) -> String {
    text.replace(' ', &UNBROKEN.to_string())
}

fn wrapped(text: &str, options: textwrap::Options) -> String {
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options).replace(UNBROKEN, " ")
}

fn table(rows: Vec<Vec<String>>, alignments: &[Alignment], width: usize) -> String {
    let longest_word = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .flat_map(|cell| cell.split(' '))
            .map(display_width)
            .max()
            .unwrap_or(0)
    };
    let words: Vec<_> = (0..alignments.len()).map(longest_word).collect();
    if words.iter().map(|word| word + 2).sum::<usize>() > width {
        return records(&rows, width);
    }
    let mut table = Table::new();
    table.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─')));
    table
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(width as u16);
    let mut rows = rows.into_iter();
    table
        .set_header(rows.next().unwrap_or_default())
        .add_rows(rows);
    for ((column, alignment), word) in table.column_iter_mut().zip(alignments).zip(words) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if *alignment == Alignment::Right {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
        column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(
            word as u16 + 2,
        )));
    }
    table.trim_fmt()
}

/// A table whose columns could fit only by breaking names, as a paragraph for each row.
fn records(rows: &[Vec<String>], width: usize) -> String {
    let titles = &rows[0];
    let mut records = Vec::new();
    for row in &rows[1..] {
        let mut labelled = Vec::new();
        for (title, cell) in titles.iter().zip(row).skip(1) {
            if !cell.is_empty() {
                labelled.push(format!("{}: {cell}", unbroken(&title.to_lowercase())));
            }
        }
        let options = textwrap::Options::new(width)
            .initial_indent("  ")
            .subsequent_indent("  ");
        let details = wrapped(&labelled.join("; "), options);
        records.push(format!("{}\n{details}", row[0]));
    }
    records.join("\n")
}
