//! The interpreter's errors, less their drawing of the source.

pub struct Failure {
    /// The file and the line.
    place: Option<(String, usize)>,
    pub cause: String,
}

impl Failure {
    /// Reads the place and the cause from the text of the interpreter's error.
    pub fn parse(error: &anyhow::Error) -> Self {
        let text = format!("{error:#}");
        let place = text.lines().rev().find_map(|line| {
            let mut parts = line.split_once("--> ")?.1.rsplitn(3, ':').skip(1);
            let line = parts.next()?.parse().ok()?;
            Some((parts.next()?.to_owned(), line))
        });
        Self {
            place,
            cause: text
                .rsplit("error: ")
                .next()
                .unwrap_or(&text)
                .trim()
                .to_owned(),
        }
    }

    /// `source_line` turns a line of the text that the interpreter had into one of the user's.
    pub fn describe(self, source_line: impl Fn(&str, usize) -> usize) -> String {
        match self.place {
            Some((file, line)) => format!("{file}:{}: {}", source_line(&file, line), self.cause),
            None => self.cause,
        }
    }
}
