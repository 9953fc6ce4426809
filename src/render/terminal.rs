//! Lays Markdown out for a terminal.

use comfy_table::{
    CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, Table, TableStyle, Width,
};
use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};
use textwrap::core::display_width;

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

#[derive(Default)]
struct Layout {
    out: String,
    text: String,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    marker: String,
    rows: Vec<Vec<String>>,
    /// Set inside a table.
    alignments: Option<Vec<Alignment>>,
}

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
            Event::Code(code) => {
                let [open, close] = if screen.styled {
                    [CODE, PLAIN]
                } else {
                    ["`"; 2]
                };
                self.text
                    .extend([open, &code.replace(' ', &UNBROKEN.to_string()), close])
            }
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
            Event::Start(Tag::Item) => {
                let number = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map(|next| std::mem::replace(next, *next + 1));
                self.marker = number.map_or("-".into(), |number| format!("{number}."));
            }
            Event::End(TagEnd::Item) | Event::Start(Tag::CodeBlock(_)) => self.flush(screen),
            Event::End(TagEnd::List(_)) => {
                self.lists.pop();
                self.end_block();
            }
            Event::End(TagEnd::CodeBlock) => {
                let code = std::mem::take(&mut self.text);
                self.out.push_str(&textwrap::indent(
                    &code,
                    &" ".repeat(2 + 3 * self.lists.len()),
                ));
                self.end_block();
            }
            Event::Start(Tag::Table(alignments)) => self.alignments = Some(alignments),
            Event::Start(Tag::TableHead | Tag::TableRow) => self.rows.push(Vec::new()),
            Event::End(TagEnd::TableCell) => self
                .rows
                .last_mut()
                .into_iter()
                .for_each(|row| row.push(std::mem::take(&mut self.text))),
            Event::End(TagEnd::Table) => {
                let table = table(
                    std::mem::take(&mut self.rows),
                    &self.alignments.take().unwrap_or_default(),
                    screen.width,
                );
                self.out.push_str(&table);
                self.out.push_str("\n\n");
            }
            _ => {}
        }
    }

    fn flush(&mut self, screen: Screen) {
        if self.text.is_empty() {
            return;
        }
        let indent = " ".repeat(3 * self.lists.len());
        let first = format!(
            "{:>width$}",
            format!("{} ", std::mem::take(&mut self.marker)),
            width = indent.len()
        );
        let options = textwrap::Options::new(screen.width)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let options = options
            .initial_indent(if indent.is_empty() { "" } else { &first })
            .subsequent_indent(&indent);
        self.out.push_str(
            &textwrap::fill(&std::mem::take(&mut self.text), options).replace(UNBROKEN, " "),
        );
        self.out.push('\n');
    }

    fn end_block(&mut self) {
        if self.lists.is_empty() {
            self.out.push('\n');
        }
    }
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
    let record = |row: &Vec<String>| {
        let cells = rows[0]
            .iter()
            .zip(row)
            .skip(1)
            .filter(|(_, cell)| !cell.is_empty());
        let labelled: Vec<_> = cells
            .map(|(title, cell)| {
                format!(
                    "{}: {cell}",
                    title.to_lowercase().replace(' ', &UNBROKEN.to_string())
                )
            })
            .collect();
        let options = textwrap::Options::new(width)
            .initial_indent("  ")
            .subsequent_indent("  ")
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        format!(
            "{}\n{}",
            row[0],
            textwrap::fill(&labelled.join("; "), options).replace(UNBROKEN, " ")
        )
    };
    rows[1..].iter().map(record).collect::<Vec<_>>().join("\n")
}
