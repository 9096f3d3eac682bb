//! Tells the GSSAPI library which keytab to use.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, path};

use super::setup::Outcome;
use crate::config::Kerberos;

/// The library reads that from the environment, which a running program cannot safely change. So this
/// starts the program again in the same process, with the variables set, and returns the second time.
pub(super) fn adopt(config: &Kerberos) -> Outcome {
    let Some(keytab) = &config.keytab else { return Ok(()) };
    // Tickets stay in memory, apart from those of whoever runs the command.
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
