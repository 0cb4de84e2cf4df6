//! Puts text from users and steps into Markdown so that it stays text.

use crate::present::visible;

const MAX_SPAN_BYTES: usize = 1000;

/// Returns `text` as a code span on one line, between more backticks than it has in a row.
pub fn code(text: &str) -> String {
    let line = shortened(&text.replace('\n', " "), MAX_SPAN_BYTES);
    let fence = "`".repeat(1 + longest_run_of_backticks(&line));
    let pad = if fence.len() > 1 || line.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{line}{pad}{fence}")
}

/// As [`code`], for inside HTML, where Markdown is not read.
pub fn html_code(text: &str) -> String {
    let line = shortened(&text.replace('\n', " "), MAX_SPAN_BYTES);
    let escaped = line
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!("<code>{escaped}</code>")
}

/// Returns a fenced block of about `room` bytes at most, which says how many lines it leaves out.
pub fn block<'a>(
    language: &str,
    lines: impl ExactSizeIterator<Item = &'a str>,
    room: usize,
) -> String {
    let count = lines.len();
    let mut body = String::new();
    let mut backticks = 2;
    for (index, line) in lines.map(|line| shortened(line, room / 2)).enumerate() {
        let longest = backticks.max(longest_run_of_backticks(&line));
        if body.len() + line.len() + 2 * longest > room {
            body += &format!("... and {} more lines\n", count - index);
            break;
        }
        backticks = longest;
        body.extend([&line, "\n"]);
    }
    let fence = "`".repeat(backticks + 1);
    format!("{fence}{language}\n{body}{fence}\n")
}

fn shortened(line: &str, max_bytes: usize) -> String {
    let (kept, rest) = line.split_at(line.floor_char_boundary(max_bytes));
    match rest.chars().count() {
        0 => visible(kept),
        count => format!("{}... and {count} more characters", visible(kept)),
    }
}

fn longest_run_of_backticks(text: &str) -> usize {
    let runs = text.split(|character| character != '`');
    runs.map(str::len).max().unwrap_or(0)
}
