//! Finds many texts at once, a byte at a time.
//!
//! White space and control characters are ignored on both sides, so a secret is still found after
//! something has wrapped or indented it.
//!
//! This is Aho and Corasick's automaton. A step chooses some of the texts, so building it must take
//! linear time and memory, and the `aho-corasick` crate's takes quadratic for repetitive ones.

use std::collections::{HashSet, VecDeque};

pub(super) fn is_significant(byte: u8) -> bool {
    byte > b' ' && byte != 0x7f
}

pub(super) fn significant(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|&byte| is_significant(byte)).collect()
}

/// The longest start of a pattern with which the input so far ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct State(u32);

const START: State = State(0);

#[derive(Clone, Copy, Default)]
struct Node {
    /// Its children are consecutive, in the order of their bytes.
    first_child: u32,
    children: u8,
    byte: u8,
    depth: u32,
    /// The state for its longest proper suffix.
    fallback: State,
    /// The state of the longest pattern that ends here, or the start.
    matched: State,
}

pub(super) struct Matcher {
    nodes: Vec<Node>,
    /// The start's child for each byte, since most bytes are met there.
    first: Box<[State; 256]>,
}

impl Matcher {
    /// Each pattern holds only significant bytes, and at least one. All together have under 4 GiB.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a Vec<u8>>) -> Self {
        let mut patterns: Vec<_> = patterns.into_iter().collect();
        patterns.sort_unstable();
        let mut this = Self { nodes: vec![Node::default()], first: [START; 256].into() };
        // Breadth first, so that every fallback is complete before it is needed.
        let mut pending = VecDeque::from([(START, &patterns[..])]);
        while let Some((state, sharing)) = pending.pop_front() {
            let Node { depth, fallback, .. } = this.node(state);
            let (at, first_child) = (depth as usize, this.nodes.len());
            let longer = &sharing[sharing.partition_point(|pattern| pattern.len() == at)..];
            for group in longer.chunk_by(|one, other| one[at] == other[at]) {
                let byte = group[0][at];
                let fallback = if state == START { START } else { this.next(fallback, byte) };
                let matched = if group[0].len() == at + 1 {
                    State(this.nodes.len() as u32)
                } else {
                    this.node(fallback).matched
                };
                if state == START {
                    this.first[usize::from(byte)] = State(this.nodes.len() as u32);
                }
                pending.push_back((State(this.nodes.len() as u32), group));
                this.nodes.push(Node {
                    byte,
                    depth: depth + 1,
                    fallback,
                    matched,
                    ..Node::default()
                });
            }
            let children = (this.nodes.len() - first_child) as u8;
            let node = &mut this.nodes[state.0 as usize];
            (node.first_child, node.children) = (first_child as u32, children);
        }
        this
    }

    /// Takes one significant byte. Returns the length of the longest pattern that ends with it.
    pub fn advance(&self, state: &mut State, byte: u8) -> Option<usize> {
        *state = self.next(*state, byte);
        Some(self.depth(self.node(*state).matched)).filter(|&length| length > 0)
    }

    /// How many of the last significant bytes could still be part of a match.
    pub fn depth(&self, state: State) -> usize {
        self.node(state).depth as usize
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        let mut state = START;
        text.iter().any(|&byte| is_significant(byte) && self.advance(&mut state, byte).is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.len() == 1
    }

    /// Each pattern in `texts`, once, less those that another one there ends with.
    pub fn found_in(&self, texts: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for text in texts {
            let (text, mut state) = (significant(text.as_ref().as_bytes()), START);
            for (at, &byte) in text.iter().enumerate() {
                if let Some(length) =
                    self.advance(&mut state, byte).filter(|_| seen.insert(self.node(state).matched))
                {
                    found.push(String::from_utf8_lossy(&text[at + 1 - length..=at]).into_owned());
                }
            }
        }
        found
    }

    fn node(&self, state: State) -> Node {
        self.nodes[state.0 as usize]
    }

    fn next(&self, mut state: State, byte: u8) -> State {
        while state != START {
            let node = self.node(state);
            let children = &self.nodes[node.first_child as usize..][..node.children.into()];
            match children.binary_search_by_key(&byte, |child| child.byte) {
                Ok(index) => return State(node.first_child + index as u32),
                Err(_) => state = node.fallback,
            }
        }
        self.first[usize::from(byte)]
    }
}
