//! Tells this process from the others that may have made a side table.

use std::fmt;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

pub struct Process {
    pub host: String,
    pub id: u32,
}

impl Process {
    pub fn current() -> Self {
        Self { host: rustix::system::uname().nodename().to_string_lossy().into(), id: std::process::id() }
    }

    /// Whether `stored` names another process that may still run. A restarted container has its predecessor's host and
    /// id. A wrong yes costs a wait, and a wrong no costs another proxy's statement a conflict.
    pub(super) fn may_be_another_running(&self, stored: &str) -> bool {
        let Some((host, Ok(id))) = stored.split_once(':').map(|(host, id)| (host, id.parse::<u32>())) else {
            return false;
        };
        let exists = |pid| test_kill_process(pid) != Err(Errno::SRCH);
        host != hex::encode(&self.host)
            || (id != self.id && id.try_into().ok().and_then(Pid::from_raw).is_some_and(exists))
    }
}

/// The text that a side table stores. Hex keeps Spark from redacting a host's name.
impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", hex::encode(&self.host), self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_proxy_runs_on_this_host_or_may_on_another() {
        let own = Process::current();
        let is_other_proxy =
            |host: &str, id| own.may_be_another_running(&Process { host: host.into(), id }.to_string());
        let mut child =
            std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();

        assert!(is_other_proxy(&own.host, child.id()) && is_other_proxy("elsewhere", own.id));
        child.wait().unwrap();
        assert!(!is_other_proxy(&own.host, child.id()) && !is_other_proxy(&own.host, own.id));
        assert!(
            !own.may_be_another_running("")
                && !is_other_proxy(&own.host, u32::MAX)
                && !is_other_proxy(&own.host, 0)
        );
    }
}
