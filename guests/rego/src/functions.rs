//! Checks every call before anything runs. The interpreter would complain only of those that this
//! plan happens to reach.

use std::collections::HashSet;

use regorus::unstable::{BUILTINS, Expr};
use tfbox_sdk::Result;

use crate::policies::Policy;
use crate::syntax::{self, Expressions};

pub fn check(policies: &[Policy]) -> Result<()> {
    let mut defined = HashSet::new();
    for policy in policies {
        let functions = policy.rules().filter(|&(_, is_function)| is_function);
        defined.extend(functions.filter_map(|(name, _)| {
            Some(format!("data.{}.{}", policy.package, syntax::path(name)?))
        }));
    }
    for policy in policies {
        for expr in Expressions::of(&policy.module).all {
            let Expr::Call { fcn, .. } = expr else { continue };
            let name = syntax::path(fcn).unwrap_or_default();
            let meanings = [
                policy.imported(&name),
                Some(format!("data.{}.{name}", policy.package)),
                Some(name.clone()),
            ];
            let is_known = name == "print"
                || BUILTINS.contains_key(&*name)
                || meanings.iter().flatten().any(|it| defined.contains(it));
            if !is_known {
                let place = policy.place(expr);
                return Err(format!(
                    "{place}: `{name}` is neither defined nor a built-in that tfbox supports"
                )
                .into());
            }
        }
    }
    Ok(())
}
