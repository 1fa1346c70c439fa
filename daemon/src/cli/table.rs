//! Aligned, coloured tables. [`super::output`] drops the colours where they are not wanted.

use std::fmt;

use anstyle::{AnsiColor, Style};
use lockstep_model::ResolvedImage;
use lockstep_status::explain::{Tone, short_image};
use unicode_width::UnicodeWidthStr;

/// Rows under a header, each column as wide as its widest cell.
#[derive(Debug)]
pub struct Table<const COLUMNS: usize> {
    rows: Vec<[Cell; COLUMNS]>,
}

/// Text in a style. It shows on one line and cannot steer the terminal, wherever it came from.
#[derive(Debug, Clone)]
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    /// `text` in `style`.
    pub fn styled(text: impl fmt::Display, style: Style) -> Self {
        Self {
            text: text.to_string().replace(char::is_control, " "),
            style,
        }
    }

    /// `text` in the colour of `tone`.
    pub fn toned(text: impl fmt::Display, tone: Tone) -> Self {
        let colour = match tone {
            Tone::Bad => AnsiColor::Red,
            Tone::Warning => AnsiColor::Yellow,
            Tone::Busy => AnsiColor::Blue,
            Tone::Waiting => AnsiColor::Magenta,
            Tone::Good => AnsiColor::Green,
        };
        Self::styled(text, colour.on_default())
    }

    /// `text` as it is.
    pub fn plain(text: impl fmt::Display) -> Self {
        Self::styled(text, Style::new())
    }

    /// `text`, or a dash that keeps the columns countable for `awk`.
    pub fn or_dash(text: Option<impl fmt::Display>) -> Self {
        text.map_or_else(|| Self::plain("-"), Self::plain)
    }

    /// A release's images, shortened.
    pub fn images(images: &[ResolvedImage]) -> Self {
        Self::or_dash(
            images
                .iter()
                .map(short_image)
                .reduce(|all, next| format!("{all},{next}")),
        )
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { text, style } = self;
        write!(f, "{style}{text}{style:#}")
    }
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// A table with these headings.
    pub fn new(header: [&str; COLUMNS], rows: impl IntoIterator<Item = [Cell; COLUMNS]>) -> Self {
        let header = header.map(|heading| Cell::styled(heading, Style::new().bold()));
        Self {
            rows: std::iter::once(header).chain(rows).collect(),
        }
    }

    /// Leaves out the column with this heading if it has only dashes.
    pub fn optional(mut self, heading: &str) -> Self {
        let column = self.rows[0].iter().position(|cell| cell.text == heading);
        if let Some(column) =
            column.filter(|at| self.rows[1..].iter().all(|row| row[*at].text == "-"))
        {
            self.rows
                .iter_mut()
                .for_each(|row| row[column].text.clear());
        }
        self
    }
}

impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].text.width()).max();
        let widths: [_; COLUMNS] = std::array::from_fn(|column| widest(column).unwrap_or(0));
        for row in &self.rows {
            // The gap is written before a cell, so that no line ends in spaces.
            let mut gap = 0;
            for (cell, width) in row.iter().zip(widths).filter(|(_, width)| *width > 0) {
                if !cell.text.is_empty() {
                    write!(f, "{:gap$}{cell}", "")?;
                    gap = 0;
                }
                gap += width - cell.text.width() + 2;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;

    use super::*;

    #[test]
    fn columns_align_whatever_the_cells_hold() {
        let red = anstyle::AnsiColor::Red.on_default();
        let rows = [
            [Cell::styled("日本語", red), Cell::plain("a\nb\x1b[2J")],
            [Cell::plain("x"), Cell::plain("")],
        ];
        let table = Table::new(["NAME", "NOTE"], rows).to_string();
        assert_eq!(
            strip_str(&table).to_string(),
            "NAME    NOTE\n日本語  a b [2J\nx\n"
        );
    }
}
