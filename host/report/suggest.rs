//! "Did you mean ...?"

/// No name that people mistype is longer, and comparing takes quadratic time.
const MAX_LENGTH: usize = 100;

/// Returns a question naming the candidate that `typed` most likely misspells.
pub(crate) fn did_you_mean<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    if typed.len() > MAX_LENGTH {
        return None;
    }
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::osa_distance(&typed, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= typed.len().div_ceil(3))
        .min()
        .map(|(_, candidate)| format!("did you mean `{candidate}`?"))
}

/// As [`did_you_mean`], or else a list of all the candidates.
pub(crate) fn one_of(typed: &str, candidates: &[&str]) -> String {
    did_you_mean(typed, candidates.iter().copied()).unwrap_or_else(|| match candidates {
        [] => "there are none".to_owned(),
        [only] => format!("expected `{only}`"),
        _ => format!("expected one of `{}`", candidates.join("`, `")),
    })
}

/// The first few of `names`, for a message.
pub(crate) fn some_of(names: &[&str]) -> String {
    const MAX_SHOWN: usize = 20;
    match names.split_at_checked(MAX_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
