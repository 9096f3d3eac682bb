//! Turns a printed Java stack trace into the `infoMessages` of a HiveServer2 status.

pub(super) struct Exception<'a> {
    class: &'a str,
    pub message: &'a str,
    frames: Vec<&'a str>,
}

/// The outermost comes first.
pub(super) fn parse(trace: &str) -> Vec<Exception<'_>> {
    fn exception(text: &str) -> Exception<'_> {
        let mut parts = text.split("\n\tat ");
        let heading = parts.next().unwrap_or_default();
        let (class, message) = heading.split_once(": ").unwrap_or((heading, ""));
        Exception { class, message, frames: parts.filter_map(|frame| frame.lines().next()).collect() }
    }
    // A message may itself quote a trace, so the text is split only from the Thrift server's first frame on.
    let own_frames = trace.find("\n\tat org.apache.spark.sql.hive.thriftserver.").unwrap_or(trace.len());
    let (heading, rest) = trace.split_at(own_frames);
    let mut causes = rest.split("\nCaused by: ");
    let (class, message) = heading.split_once(": ").unwrap_or(("", heading));
    let outermost = Exception { class, message, ..exception(causes.next().unwrap_or_default()) };
    [outermost].into_iter().chain(causes.map(exception)).collect()
}

impl Exception<'_> {
    /// `*class:message:frames:last frame`, and then `class:method:file:line` for each frame.
    pub fn info_messages(&self) -> Vec<Vec<u8>> {
        let frame = |frame: &&str| {
            let (call, place) = frame.rsplit_once('/').map_or(*frame, |(_, it)| it).split_once('(')?;
            let (class, method) = call.rsplit_once('.')?;
            let (file, line) = place.trim_end_matches(')').split_once(':').unwrap_or(("", "-1"));
            Some(format!("{class}:{method}:{file}:{line}"))
        };
        let frames: Vec<_> = self.frames.iter().filter_map(frame).collect();
        let heading =
            format!("*{}:{}:{}:{}", self.class, self.message, frames.len(), frames.len() as i64 - 1);
        [heading].into_iter().chain(frames).map(String::into_bytes).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_keeps_the_trace_that_it_quotes() {
        let trace = "a.Outer: failed: b.Task\n\tat b.T.run(T.java:1)\nCaused by: c.X\n\
                     \tat org.apache.spark.sql.hive.thriftserver.Op.run(Op.scala:2)\n\
                     Caused by: b.Inner: why\n\tat java.base/d.E.f(Native Method)\n\t... 3 more\n";
        let lines: Vec<_> = parse(trace).iter().flat_map(Exception::info_messages).collect();
        let expected = [
            "*a.Outer:failed: b.Task\n\tat b.T.run(T.java:1)\nCaused by: c.X:1:0",
            "org.apache.spark.sql.hive.thriftserver.Op:run:Op.scala:2",
            "*b.Inner:why:1:0",
            "d.E:f::-1",
        ];
        assert_eq!(lines, expected.map(str::as_bytes));
    }
}
