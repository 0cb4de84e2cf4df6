//! Work in the order of its dependencies. `needs` has, for each node, those that come before it.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use tokio::task::JoinSet;

use crate::report::Result;
use crate::{Control, Error, ErrorKind};

/// How each node ended; `None` if it was never begun.
pub(crate) type Ends<T> = Vec<Option<Result<T>>>;

/// Nodes of which each needs the next. The last is the first again.
pub(crate) fn cycle(needs: &[Vec<usize>]) -> Option<Vec<usize>> {
    let (dependants, mut waiting) = (reversed(needs), Vec::from_iter(needs.iter().map(Vec::len)));
    let mut ready = Vec::from_iter((0..needs.len()).filter(|&it| waiting[it] == 0));
    while let Some(node) = ready.pop() {
        ready.extend(release(&dependants[node], &mut waiting));
    }
    // Whatever is left needs something else that is left.
    let (mut trail, mut places) = (
        vec![waiting.iter().position(|&it| it > 0)?],
        vec![None; needs.len()],
    );
    loop {
        let last = *trail.last()?;
        if let Some(first) = places[last].replace(trail.len() - 1) {
            return Some(trail.split_off(first));
        }
        trail.push(*needs[last].iter().find(|&&it| waiting[it] > 0)?);
    }
}

/// For each node, the length of the longest chain before it. There must be no cycle.
pub(crate) fn levels(needs: &[Vec<usize>]) -> Vec<usize> {
    let (dependants, mut waiting) = (reversed(needs), Vec::from_iter(needs.iter().map(Vec::len)));
    let (mut ready, mut levels) = (
        Vec::from_iter((0..needs.len()).filter(|&it| waiting[it] == 0)),
        vec![0; needs.len()],
    );
    while let Some(node) = ready.pop() {
        levels[node] = needs[node]
            .iter()
            .map(|&it| levels[it] + 1)
            .max()
            .unwrap_or(0);
        ready.extend(release(&dependants[node], &mut waiting));
    }
    levels
}

pub(crate) fn reversed(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut dependants = vec![Vec::new(); needs.len()];
    for (node, needed) in needs.iter().enumerate() {
        needed.iter().for_each(|&it| dependants[it].push(node));
    }
    dependants
}

/// Begins each node once all that it needs have succeeded, so never one in a cycle. `work` may pass
/// one over, and thereby its dependants. After a stop, it only waits for those that have begun.
pub(crate) async fn walk<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    needs: &[Vec<usize>],
    at_once: NonZeroUsize,
    control: &Control,
    mut work: impl FnMut(usize) -> Option<F>,
) -> Ends<T> {
    let (dependants, mut waiting) = (reversed(needs), Vec::from_iter(needs.iter().map(Vec::len)));
    let mut ready = VecDeque::from_iter((0..needs.len()).filter(|&it| waiting[it] == 0));
    let (mut running, mut ends) = (JoinSet::new(), Ends::from_iter(needs.iter().map(|_| None)));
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

/// One error that tells of them all, with the kind and the help of the first.
pub(crate) fn combined(errors: impl IntoIterator<Item = Error>) -> Option<Error> {
    const MAX_SHOWN: usize = 20;
    let mut errors = Vec::from_iter(errors);
    errors.sort_by_key(|it| match it.kind() {
        ErrorKind::StateNotSaved { .. } => 0,
        ErrorKind::Stopped => 2,
        _ => 1,
    });
    let is_rescue = |it: &Error| matches!(it.kind(), ErrorKind::StateNotSaved { .. });
    let shown = errors.partition_point(is_rescue).max(MAX_SHOWN);
    let mut lines = Vec::from_iter(errors.iter().take(shown).map(Error::to_string));
    lines.extend((errors.len() > shown).then(|| format!("and {} more", errors.len() - shown)));
    let first = errors.into_iter().next()?;
    let kind = first.kind().clone();
    Some(first.reword(kind, |_| lines.join("\n")))
}

/// Returns those of `dependants` that wait for nothing more.
fn release(dependants: &[usize], waiting: &mut [usize]) -> Vec<usize> {
    let is_last = |&node: &usize| {
        waiting[node] -= 1;
        waiting[node] == 0
    };
    dependants.iter().copied().filter(is_last).collect()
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
            .map(|it| it.as_ref().map(Result::is_ok))
            .collect();
        assert_eq!(ends, [Some(false), None, None, Some(true), Some(true)]);
    }
}
