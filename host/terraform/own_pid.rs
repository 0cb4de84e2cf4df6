//! Gives a program its own process id in an environment variable.
//!
//! The CLI wants the id of each attached provider, and gives that provider up unless it can signal the
//! id. A confined CLI can signal only itself and its children, and its own id is known only after the fork.

use std::ffi::{CString, OsStr, c_char};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// This stands for the id. The digits are followed by spaces, so it must stand where those do no harm.
pub(super) const PLACEHOLDER: &str = "<own pid> ";

/// All that `execve` needs, made before the fork, since nothing may be allocated after it.
struct Image {
    arguments: Vec<CString>,
    /// Each variable as `NAME=value`, with a NUL at its end.
    variables: Vec<Vec<u8>>,
    /// The offsets of the placeholders in the last variable.
    places: Vec<usize>,
    /// These have room for a pointer to each argument and each variable, and for a null one.
    argument_addresses: Vec<usize>,
    variable_addresses: Vec<usize>,
}

/// Makes `command` start with the variable `name`, in whose `value` each [`PLACEHOLDER`] is filled in.
/// The command must be complete, with an absolute path and an environment that is not inherited.
#[expect(
    unsafe_code,
    reason = "std settles a child's environment before the fork"
)]
pub(super) fn set_with_own_pid(command: &mut Command, name: &str, value: &str) -> io::Result<()> {
    let assignment =
        |name: &OsStr, value: &OsStr| [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat();
    let others = command.get_envs().filter(|(other, _)| *other != name);
    let others = others.filter_map(|(name, value)| Some(assignment(name, value?)));
    let variables: Vec<_> = others
        .chain([assignment(name.as_ref(), value.as_ref())])
        .collect();

    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let arguments = words.map(|word| CString::new(word.as_bytes()));
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    let mut image = Image {
        places: value
            .match_indices(PLACEHOLDER)
            .map(|(offset, _)| name.len() + 1 + offset)
            .collect(),
        argument_addresses: vec![0; arguments.len() + 1],
        variable_addresses: vec![0; variables.len() + 1],
        arguments,
        variables,
    };

    let in_child = move || {
        if let Some(last) = image.variables.last_mut() {
            for &place in &image.places {
                let mut room = &mut last[place..place + PLACEHOLDER.len()];
                room.fill(b' ');
                write!(room, "{}", std::process::id())?;
            }
        }
        for (address, argument) in image.argument_addresses.iter_mut().zip(&image.arguments) {
            *address = argument.as_ptr().expose_provenance();
        }
        for (address, variable) in image.variable_addresses.iter_mut().zip(&image.variables) {
            *address = variable.as_ptr().expose_provenance();
        }

        let arguments = image.argument_addresses.as_ptr().cast::<*const c_char>();
        // SAFETY: both lists end in a null pointer, and each other points to a live text with a NUL.
        unsafe {
            libc::execve(
                *arguments,
                arguments,
                image.variable_addresses.as_ptr().cast(),
            )
        };
        Err(io::Error::last_os_error())
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(in_child) };
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_finds_its_id_beside_its_other_variables() {
        let mut command = Command::new("/bin/sh");
        command.env_clear().env("A", "a").env("IDS", "earlier");
        command.args(["-c", "echo $A $IDS $$"]);
        set_with_own_pid(&mut command, "IDS", &PLACEHOLDER.repeat(2)).unwrap();
        let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
        let id = printed.split_whitespace().last().unwrap();
        assert_eq!(printed, format!("a {id} {id} {id}\n"));
    }
}
