//! Runs work in the order of its dependencies.
//!
//! A node is an index. `needs` lists, for each node, the nodes that must come before it.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use tokio::task::JoinSet;

use crate::report::Result;
use crate::{Control, Error, ErrorKind};

/// How each node ended; `None` if it was never begun.
pub(crate) type Ends<T> = Vec<Option<Result<T>>>;

/// Finds a cycle: a list in which each node needs the next, and the last is the first again.
pub(crate) fn cycle(needs: &[Vec<usize>]) -> Option<Vec<usize>> {
    let dependants = reversed(needs);
    let mut waiting = need_counts(needs);
    let mut ready: Vec<_> = roots(needs).collect();
    while let Some(node) = ready.pop() {
        ready.extend(release(&dependants[node], &mut waiting));
    }

    // Each node that still waits needs another that does, so following them must lead to a repeat.
    let mut trail = vec![waiting.iter().position(|&count| count > 0)?];
    let mut places = vec![None; needs.len()];
    loop {
        let last = *trail.last()?;
        if let Some(first) = places[last].replace(trail.len() - 1) {
            return Some(trail.split_off(first));
        }
        trail.push(*needs[last].iter().find(|&&need| waiting[need] > 0)?);
    }
}

/// For each node, the length of the longest chain before it. There must be no cycle.
pub(crate) fn levels(needs: &[Vec<usize>]) -> Vec<usize> {
    let dependants = reversed(needs);
    let mut waiting = need_counts(needs);
    let mut ready: Vec<_> = roots(needs).collect();
    let mut levels = vec![0; needs.len()];

    while let Some(node) = ready.pop() {
        levels[node] = needs[node]
            .iter()
            .map(|&need| levels[need] + 1)
            .max()
            .unwrap_or(0);
        ready.extend(release(&dependants[node], &mut waiting));
    }
    levels
}

/// For each node, the nodes that need it.
pub(crate) fn reversed(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut dependants = vec![Vec::new(); needs.len()];
    for (node, needed) in needs.iter().enumerate() {
        for &need in needed {
            dependants[need].push(node);
        }
    }
    dependants
}

/// Begins each node once all that it needs have succeeded, so a node in a cycle never begins. If
/// `work` returns `None`, that node and its dependants are skipped. After a stop, no more nodes
/// begin, and the walk waits for those that have.
pub(crate) async fn walk<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    needs: &[Vec<usize>],
    at_once: NonZeroUsize,
    control: &Control,
    mut work: impl FnMut(usize) -> Option<F>,
) -> Ends<T> {
    let dependants = reversed(needs);
    let mut waiting = need_counts(needs);
    let mut ready: VecDeque<_> = roots(needs).collect();
    let mut running = JoinSet::new();
    let mut ends: Ends<T> = needs.iter().map(|_| None).collect();

    loop {
        while running.len() < at_once.get()
            && !control.is_stopped()
            && let Some(node) = ready.pop_front()
        {
            if let Some(work) = work(node) {
                running.spawn(async move { (node, work.await) });
            }
        }

        let Some(joined) = running.join_next().await else {
            return ends;
        };
        match joined {
            Ok((node, end)) => {
                if end.is_ok() {
                    ready.extend(release(&dependants[node], &mut waiting));
                }
                ends[node] = Some(end);
            }
            Err(failure) if failure.is_panic() => std::panic::resume_unwind(failure.into_panic()),
            Err(_) => control.stop(),
        }
    }
}

/// Merges errors into one, which has the kind and the help of the most urgent. Errors about unsaved
/// state come first and are always shown, and stops come last.
pub(crate) fn combined(errors: impl IntoIterator<Item = Error>) -> Option<Error> {
    const MAX_SHOWN: usize = 20;

    let mut errors: Vec<_> = errors.into_iter().collect();
    errors.sort_by_key(|error| match error.kind() {
        ErrorKind::StateNotSaved { .. } => 0,
        ErrorKind::Stopped => 2,
        _ => 1,
    });

    let is_rescue = |error: &Error| matches!(error.kind(), ErrorKind::StateNotSaved { .. });
    let shown = errors.partition_point(is_rescue).max(MAX_SHOWN);
    let mut lines: Vec<_> = errors.iter().take(shown).map(Error::to_string).collect();
    if errors.len() > shown {
        lines.push(format!("and {} more", errors.len() - shown));
    }

    let first = errors.into_iter().next()?;
    let kind = first.kind().clone();
    Some(first.reword(kind, |_| lines.join("\n")))
}

/// For each node, the number of nodes that it waits for at the start.
fn need_counts(needs: &[Vec<usize>]) -> Vec<usize> {
    needs.iter().map(Vec::len).collect()
}

/// The nodes that need no other.
fn roots(needs: &[Vec<usize>]) -> impl Iterator<Item = usize> {
    (0..needs.len()).filter(|&node| needs[node].is_empty())
}

/// Counts a finished node off each of its `dependants`, and returns those that wait for nothing more.
fn release(dependants: &[usize], waiting: &mut [usize]) -> Vec<usize> {
    let mut released = Vec::new();
    for &node in dependants {
        waiting[node] -= 1;
        if waiting[node] == 0 {
            released.push(node);
        }
    }
    released
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_found_without_what_only_leads_to_it() {
        assert_eq!(cycle(&[vec![], vec![0], vec![0, 1]]), None);
        assert_eq!(cycle(&[vec![0]]), Some(vec![0, 0]));
        assert_eq!(
            cycle(&[vec![1], vec![3, 2], vec![1], vec![]]),
            Some(vec![1, 2, 1])
        );
    }

    #[tokio::test]
    async fn a_failure_holds_back_only_its_dependants() {
        let needs = [vec![], vec![0], vec![1], vec![], vec![3]];
        let work = |node| {
            Some(async move {
                if node == 0 {
                    Err(Error::invalid("no"))
                } else {
                    Ok(())
                }
            })
        };
        let ends = walk(&needs, NonZeroUsize::MIN, &Control::default(), work).await;
        let ends: Vec<_> = ends
            .iter()
            .map(|end| end.as_ref().map(Result::is_ok))
            .collect();
        assert_eq!(ends, [Some(false), None, None, Some(true), Some(true)]);
    }
}
