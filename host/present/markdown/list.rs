//! A list under a heading, cut to the room that it has. Each item gets its line before any gets its values.

use super::text;

/// An item's values are cut to no less than this. With less room, later items have none.
const MIN_VALUE_BYTES: usize = 2000;

/// What a fold, or a closing remark, takes besides its content.
const FRAME_BYTES: usize = 120;

pub struct Item {
    /// The item in Markdown, as it stands without its values.
    pub line: String,
    pub fold: Option<Fold>,
}

/// An item that opens to show its values.
pub struct Fold {
    /// What shows while it is closed, in HTML.
    pub summary: String,
    /// Markdown that stands above the values.
    pub remarks: String,
    pub values: Vec<String>,
}

impl From<String> for Item {
    fn from(line: String) -> Self {
        Self { line, fold: None }
    }
}

impl Fold {
    fn value_bytes(&self) -> usize {
        self.values.iter().map(|line| line.len() + 1).sum::<usize>() + FRAME_BYTES
    }

    fn frame_bytes(&self) -> usize {
        self.summary.len() + self.remarks.len() + FRAME_BYTES
    }

    fn to_markdown(&self, room: usize) -> String {
        let Self {
            summary,
            remarks,
            values,
        } = self;
        let block = text::block("diff", values.iter().map(String::as_str), room);
        format!("<details><summary>{summary}</summary>\n\n{remarks}{block}\n</details>\n")
    }
}

/// Returns at most `room` bytes, given that the title fits. The most important `items` come first.
pub fn list(title: &str, items: &[Item], room: usize) -> String {
    let mut text = format!("#### {title}\n\n");
    let mut spare = room.saturating_sub(text.len() + 2 * FRAME_BYTES);
    let listed =
        items.iter().take_while(
            |item| match spare.checked_sub(item.line.len() + "\n- \n".len()) {
                Some(left) => {
                    spare = left;
                    true
                }
                None => false,
            },
        );
    let listed: Vec<_> = listed.collect();

    let share = fair_share(&listed, spare).max(MIN_VALUE_BYTES);
    let mut without_values = 0;
    let mut is_in_list = false;
    for item in &listed {
        let fold = item.fold.as_ref().map(|fold| fold.to_markdown(share));
        match fold {
            Some(fold) if fold.len() < spare + item.line.len() => {
                spare = spare + item.line.len() - fold.len();
                text.extend([if is_in_list { "\n" } else { "" }, &fold, "\n"]);
                is_in_list = false;
            }
            fold => {
                without_values += usize::from(fold.is_some());
                text += &format!("- {}\n", item.line);
                is_in_list = true;
            }
        }
    }

    if listed.len() < items.len() {
        text += &format!("- and {} more\n", items.len() - listed.len());
        is_in_list = true;
    }
    if is_in_list {
        text += "\n";
    }
    if without_values > 0 {
        text += &format!("There is no room for the values of {without_values} of these.\n\n");
    }
    text
}

/// The most bytes of values that each item can have, given that the small ones need less.
fn fair_share(items: &[&Item], spare: usize) -> usize {
    let folds = items.iter().filter_map(|item| item.fold.as_ref());
    let mut spare = spare.saturating_sub(folds.clone().map(Fold::frame_bytes).sum());
    let mut sizes: Vec<_> = folds.map(Fold::value_bytes).collect();
    sizes.sort_unstable();

    for (index, &size) in sizes.iter().enumerate() {
        let share = spare / (sizes.len() - index);
        if size > share {
            return share;
        }
        spare -= size;
    }
    usize::MAX
}
