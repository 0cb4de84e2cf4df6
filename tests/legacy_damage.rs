//! Damaged copies of the legacy plans. It has a binary of its own, to watch every allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use tfbox::PlanFile;

/// Far above what any fixture needs, and far below what a trusted length could ask for.
const MAX_ALLOCATION: usize = 1 << 20;

static LARGEST: AtomicUsize = AtomicUsize::new(0);

struct Watching;

#[global_allocator]
static ALLOCATOR: Watching = Watching;

#[expect(unsafe_code, reason = "an allocator cannot be safe code")]
// SAFETY: both calls are passed on unchanged.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promises hold here too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn fixture() -> impl Strategy<Value = Vec<u8>> {
    let cases = select(
        &[
            "create",
            "destroy",
            "nested-modules",
            "tainted",
            "targets",
            "update-replace",
        ][..],
    );
    cases.prop_map(|case| {
        std::fs::read(format!(
            "{}/tests/fixtures/legacy-plans/{case}/plan.bin",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    })
}

/// Bytes to put in, often the start of a huge number, and how many to take out.
fn splice() -> impl Strategy<Value = (Index, Vec<u8>, usize)> {
    (
        any::<Index>(),
        vec(prop_oneof![any::<u8>(), 0xf8..=0xff_u8], 0..4),
        0..4_usize,
    )
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damage_causes_no_panic_and_no_large_allocation(mut bytes in fixture(), splices in vec(splice(), 1..4), keeps_length: bool) {
        for (at, inserted, removed) in splices {
            let at = at.index(bytes.len() - 4);
            let removed = if keeps_length { inserted.len() } else { removed };
            bytes.splice(at..at + removed, inserted);
        }
        if let Err(error) = PlanFile::from_bytes("p", bytes, None) {
            prop_assert_eq!(error.kind(), &tfbox::ErrorKind::PlanFile);
        }
        prop_assert!(LARGEST.load(Ordering::Relaxed) < MAX_ALLOCATION);
    }

    #[test]
    fn a_truncated_plan_is_never_taken_for_a_whole_one(mut bytes in fixture(), length: Index) {
        bytes.truncate(7 + length.index(bytes.len() - 7));
        let error = PlanFile::from_bytes("p", bytes, None).err().unwrap();
        prop_assert!(error.to_string().contains("truncated"), "{error}");
    }
}
