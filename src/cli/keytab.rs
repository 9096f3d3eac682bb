//! Tells the GSSAPI library which keytab to use.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, path};

use super::setup::Outcome;
use crate::config::Kerberos;

/// The library reads the keytab's path from the environment, which a running program cannot safely change. So the first
/// call restarts the program in the same process, with the variables set, and the second call returns.
pub(super) fn adopt(config: &Kerberos) -> Outcome {
    let Some(keytab) = &config.keytab else { return Ok(()) };
    // Tickets stay in memory, so that they do not mix with the tickets of the user who runs the command.
    let wanted = [
        ("KRB5_CLIENT_KTNAME", path::absolute(keytab)?.into_os_string()),
        ("KRB5CCNAME", "MEMORY:proxy".into()),
    ];
    if wanted.iter().all(|(name, value)| env::var_os(name).as_ref() == Some(value)) {
        return Ok(());
    }
    let error = Command::new(env::current_exe()?).args(env::args_os().skip(1)).envs(wanted).exec();
    Err(format!("cannot start again with kerberos.keytab: {error}").into())
}
