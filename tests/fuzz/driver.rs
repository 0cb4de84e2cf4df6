//! Runs a fuzz target, which is a test whose name begins with `fuzz_`.
//!
//! As a plain test it checks that its seeds are accepted, and so that it reaches past its parser's
//! first error. Under `cargo xtask fuzz` it then hands over to libFuzzer.

/// `target` returns whether its input was accepted, and panics on a fault.
pub fn run(seeds: &[impl AsRef<[u8]>], target: impl Fn(&[u8]) -> bool) {
    for seed in seeds.iter().map(AsRef::as_ref) {
        assert!(
            target(seed),
            "a seed is refused: {:.300}",
            String::from_utf8_lossy(seed)
        );
    }
    #[cfg(fuzzing)]
    libfuzzer::run(seeds, &target);
}

/// As [`run`], for a parser of text.
pub fn run_on_text(seeds: &[impl AsRef<[u8]>], target: impl Fn(&str) -> bool) {
    run(seeds, |bytes| str::from_utf8(bytes).is_ok_and(&target));
}

#[cfg(fuzzing)]
#[expect(unsafe_code, reason = "libFuzzer is a C++ library")]
mod libfuzzer {
    use std::cell::Cell;
    use std::ffi::{CString, c_char, c_int};
    use std::path::PathBuf;
    use std::{env, fs, slice};

    type Target<'a> = &'a dyn Fn(&[u8]) -> bool;
    type Callback = extern "C" fn(*const u8, usize) -> c_int;

    thread_local!(static TARGET: Cell<Option<Target<'static>>> = const { Cell::new(None) });

    unsafe extern "C" {
        fn LLVMFuzzerRunDriver(
            count: *mut c_int,
            words: *mut *const *const c_char,
            call: Callback,
        ) -> c_int;
    }

    /// The directory `TFBOX_FUZZ_DIR` gets the corpus and the findings. This ends the process.
    pub fn run(seeds: &[impl AsRef<[u8]>], target: Target<'_>) {
        let dir = PathBuf::from(env::var_os("TFBOX_FUZZ_DIR").unwrap());
        let corpus = dir.join("corpus");
        fs::create_dir_all(&corpus).unwrap();
        for (index, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
        }

        let flags = env::var("TFBOX_FUZZ_FLAGS").unwrap();
        let places = [
            format!("-artifact_prefix={}/", dir.display()),
            corpus.display().to_string(),
        ];
        let words = ["fuzz"]
            .into_iter()
            .chain(flags.split(' '))
            .chain(places.iter().map(String::as_str));
        let words: Vec<_> = words.map(|word| CString::new(word).unwrap()).collect();
        let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();

        // SAFETY: the driver calls back on this thread, and exits before anything here is dropped.
        unsafe {
            TARGET.set(Some(std::mem::transmute::<Target<'_>, Target<'static>>(
                target,
            )));
            LLVMFuzzerRunDriver(&mut (pointers.len() as c_int), &mut pointers.as_ptr(), call);
        }
    }

    /// A panic cannot leave this function, so it aborts, and libFuzzer keeps the input.
    extern "C" fn call(data: *const u8, length: usize) -> c_int {
        // SAFETY: libFuzzer passes a buffer of that length.
        TARGET.get().unwrap()(unsafe { slice::from_raw_parts(data, length) });
        0
    }
}
