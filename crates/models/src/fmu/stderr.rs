//! Messages that do not garble the progress line.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

/// Writes a line to standard error, over the progress line if there is one.
pub(super) fn print_line(line: impl Display) {
    let erase = if io::stderr().is_terminal() {
        "\r\x1b[K"
    } else {
        ""
    };
    _ = io::stderr().write_all(format!("{erase}{line}\n").as_bytes());
}
