use std::collections::BTreeSet;

use super::*;

fn scratch(content: &str) -> PathBuf {
    let path = std::env::temp_dir().join(format!("spark-dml-proxy-{}", uuid::Uuid::new_v4()));
    std::fs::write(&path, content).unwrap();
    path
}

fn load(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
    let variable = |name: &str| {
        variables
            .iter()
            .find(|(key, _)| format!("SPARK_DML_PROXY_{key}") == name)
            .map(|(_, value)| (*value).into())
    };
    let file = scratch(text);
    let config = Sources { file: Some(file.clone()), overrides: Override::from_environment(variable) }.load();
    std::fs::remove_file(file).unwrap();
    config.map_err(|error| error.to_string())
}

#[test]
fn an_empty_file_a_bom_and_crlf_just_work() {
    for text in ["", "\u{feff}", "# nothing\r\n", "---\n", "log: {level: INFO}", "guards:\n  # deny: [a.b]\n"]
    {
        assert_eq!(load(text, &[]).unwrap().settings(), Config::default().settings(), "{text:?}");
    }
    let config =
        load("\u{feff}locks:\r\n  wait_timeout: 1h 30m\r\nlimits:\r\n  max_message_size: 2048\r\n", &[])
            .unwrap();
    assert_eq!((config.locks.wait_timeout, config.limits.max_message_bytes()), (90 * MINUTE, 2048));
}

#[test]
fn a_root_has_the_keys_of_its_kind_and_guesses_nothing() {
    let root = |keys: &str| load(&format!("storage: {{roots: [{{{keys}}}]}}"), &[]).map(drop);
    let bucket = "url: 's3a://b', endpoint: 'https://s3.example.com/', region: r";
    assert_eq!(root("url: 'hdfs://nn/w', user: spark"), Ok(()));
    assert_eq!(root(&format!("{bucket}, credentials: container, path_style: 'true', ca: ~")), Ok(()));
    for (keys, message) in [
        ("url: 'hdfs://nn/w'", "needs user"),
        ("url: 'hdfs:///w', user: spark", "is not a place such as"),
        ("url: 'gs://b'", "is not a place such as"),
        ("url: 'hdfs://nn', user: spark, region: r", "has no use for region"),
        ("url: 'hdfs://nn', principal: a", "needs keytab"),
        ("url: 'hdfs://nn', user: spark, config_dir: /no/such/folder", "needs /no/such/folder"),
        ("url: 's3a://b', region: r, credentials: container", "needs endpoint"),
        ("url: 's3a://b', endpoint: 'https://me:secret@host'", "an endpoint is a URL with no path"),
        (bucket, "needs access_key_file"),
        (&format!("{bucket}, credentials: web_identity"), "needs sts_endpoint"),
    ] {
        let error = root(keys).unwrap_err();
        assert!(error.contains(message) && !error.contains("secret@"), "{keys}: {error}");
    }
    let from_variable = load("", &[("STORAGE_ROOTS", "[{url: 'hdfs://nn/w', impersonate: true}]")]).unwrap();
    assert!(from_variable.storage.roots[0].impersonates());
}

/// A file that has only this key.
fn nested(key: &str, value: &str) -> String {
    let lines: Vec<_> =
        key.split('.').enumerate().map(|(depth, part)| format!("{}{part}:", "  ".repeat(depth))).collect();
    format!("{} {value}\n", lines.join("\n"))
}

#[test]
fn any_key_without_a_value_has_its_default() {
    let defaults = Config::default().settings();
    for (key, default) in &defaults {
        let in_quotes = (default != "[]").then_some("''");
        for nothing in ["", "~", "null", "# later"].into_iter().chain(in_quotes) {
            assert_eq!(
                load(&nested(key, nothing), &[]).map(|config| config.settings()).as_ref(),
                Ok(&defaults)
            );
        }
    }
}

#[test]
fn any_number_or_boolean_may_be_in_quotes() {
    let limits = Config::default().settings().into_iter().filter(|(_, value)| value.parse::<u64>().is_ok());
    let numbers =
        limits.map(|(key, _)| key).chain(["guards.max_affected_rows".into()]).map(|key| (key, "12"));
    let flags = Config::default().settings().into_iter().filter(|(_, value)| value == "false");
    // `zookeeper.tls.enabled` is not valid without `zookeeper.tls.ca`.
    let flags = flags.map(|(key, _)| (key, "true")).filter(|(key, _)| key != "zookeeper.tls.enabled");
    for (key, value) in numbers.chain(flags) {
        for quoted in [format!("'{value}'"), format!("\"{value}\"")] {
            let variable = key.replace('.', "_").to_uppercase();
            for config in [load(&nested(&key, &quoted), &[]), load("", &[(&variable, &quoted)])] {
                assert_eq!(config.unwrap().settings()[&key], value, "{key}");
            }
        }
    }
    for text in ["1.50", "0x1F", "True", "'null'"] {
        let password = load(&nested("recovery.password", text), &[]).unwrap().recovery.password;
        assert_eq!(password.unwrap().reveal(), text.trim_matches('\''));
    }
}

#[test]
fn settings_that_do_not_go_together_are_named() {
    let keytab = "kerberos: {keytab: absent, principal: me}";
    let unusable = if cfg!(feature = "kerberos") { "absent: No such file" } else { NO_KERBEROS };
    for (text, expected) in [
        ("recovery: {spark_principal: s}", "recovery.spark_principal: needs kerberos.keytab"),
        ("zookeeper: {tls: {ca: c}}", "zookeeper.tls.ca: needs zookeeper.tls.enabled"),
        ("zookeeper: {sasl: {password_file: p}}", "zookeeper.sasl.password: needs zookeeper.sasl.user"),
        (&format!("{keytab}\nrecovery: {{spark_principal: s, password: p}}"), "Keep one"),
        (keytab, unusable),
    ] {
        let error = load(text, &[]).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let mistakes = [
        ("lisen: a:1", "`lisen`", 1),
        ("listen: a:1\nbackend: nowhere", "backend: `nowhere`", 2),
        ("\nlocks:\n  wait_timeot: 1s", "`wait_timeot`", 3),
        ("locks:\n  wait_timeout: 30", "locks.wait_timeout: `30` is not a time with a unit", 2),
        ("locks:\n  wait_timeout: 500000000000y", "locks.wait_timeout", 2),
        ("limits:\n  max_connections: 0", "limits.max_connections", 2),
        ("limits:\n\n  max_message_size: big", "limits.max_message_size: `big`", 3),
        ("guards:\n  deny:\n    - a.b\n    - orders", "guards.deny[1]: `orders`", 4),
        ("limits:\n  max_connections: '0'", "limits.max_connections", 2),
        ("limits:\n  max_message_size:\n  max_connections: 'many'", "limits.max_connections", 3),
        ("\nblind_tunnel: '1'", "expected a boolean", 2),
        ("zookeeper:\n  tls:\n    enabled:\n    cert:", "`cert`", 4),
        ("\nlimits: 5", "limits", 2),
        ("log:\n  level: loud", "log.level", 2),
        ("zookeeper:\n  path: /a/../b", "zookeeper.path", 2),
    ];
    for (text, name, line) in mistakes {
        let error = load(text, &[]).unwrap_err();
        assert!(error.contains(name) && error.contains(&format!("at line {line}")), "{error}");
    }
    assert_eq!(load("tls: {key: k}", &[]).unwrap_err(), "tls.key: needs tls.certificate as well");
}

#[test]
fn the_environment_beats_the_file_and_leaves_the_rest() {
    let file = "listen: a:1\nbackend: b:2\nrecovery: {password: 007}\nguards: {max_rewritten_bytes: 1234567}";
    let variables = [
        ("LISTEN", "c:3"),
        ("BACKEND", ""),
        ("PORT", "tcp://10.0.0.1:10010"),
        ("GUARDS_REQUIRE_WHERE", "true"),
        ("GUARDS_DENY", "*.a, b.*"),
        ("LIMITS_MAX_CONNECTIONS", "7"),
        ("ZOOKEEPER_SERVERS", "z:1"),
        ("ZOOKEEPER_USER", "me"),
        ("ZOOKEEPER_PASSWORD", "[1: #"),
    ];
    let config = load(file, &variables).unwrap();
    assert_eq!((config.listen.as_str(), config.backend.as_str()), ("c:3", "b:2"));
    assert!(config.guards.require_where && config.guards.deny[1].matches("b.t"));
    assert_eq!(config.guards.max_rewritten_bytes.unwrap().bytes(), 1_234_567);
    assert_eq!((config.limits.max_connections.get(), config.zookeeper.servers.len()), (7, 1));
    assert!(!format!("{config:?} {:?}", config.settings()).contains("007"));
    assert_eq!(config.recovery.password.unwrap().reveal(), "007");
    assert_eq!(config.zookeeper.password.unwrap().reveal(), "[1: #");

    let error = load("", &[("GUARDS_DENY", "orders")]).unwrap_err();
    assert!(error.starts_with("SPARK_DML_PROXY_GUARDS_DENY: `orders` is not a pattern"), "{error}");
}

#[test]
fn a_variable_is_read_by_the_type_of_its_key() {
    for (key, given, expected) in [
        ("guards.deny", "[a.b, '*.c']", r#"["a.b","*.c"]"#),
        ("guards.deny", "[]", "[]"),
        ("zookeeper.servers", "[::1]:1, [::2]:2", r#"["[::1]:1","[::2]:2"]"#),
        ("recovery.schemas", "007", r#"["007"]"#),
        ("recovery.user", "'true' ", r#""'true' ""#),
        ("backend", "\"spark:1\"", r#""spark:1""#),
        ("guards.max_affected_rows", "12\n", "12"),
        ("limits.max_message_size", "2048", r#""2048""#),
    ] {
        let variable = key.replace('.', "_").to_uppercase();
        let config = load("guards: {deny: [from.file]}", &[(&variable, given)]).unwrap();
        assert_eq!(config.settings()[key], expected, "{key}");
    }
}

#[test]
fn a_bad_variable_is_named_with_its_fault() {
    for (variable, given, fault) in [
        ("GUARDS_MAX_AFFECTED_ROWS", "off", "expected u64"),
        ("GUARDS_MAX_AFFECTED_ROWS", "null", "expected u64"),
        ("GUARDS_REQUIRE_WHERE", "maybe", "expected a boolean"),
        ("GUARDS_DENY", " ", "is not a pattern"),
        ("GUARDS_DENY", "!sales", "is not a pattern"),
        ("LIMITS_MAX_CONNECTIONS", "0", "nonzero"),
        ("LOCKS_WAIT_TIMEOUT", "30", "`30` is not a time with a unit"),
    ] {
        let error = load("", &[(variable, given)]).unwrap_err();
        assert!(
            error.starts_with(&format!("SPARK_DML_PROXY_{variable}: ")) && error.contains(fault),
            "{error}"
        );
    }
}

#[test]
fn a_password_file_loses_its_line_end() {
    let file = scratch("pass word \r\n");
    let text = format!("recovery:\n  password_file: {}", file.display());
    assert_eq!(load(&text, &[]).unwrap().recovery.password.unwrap().reveal(), "pass word ");
    assert!(load(&text, &[("RECOVERY_PASSWORD", "x")]).unwrap_err().contains("Keep one"));
    std::fs::remove_file(file).unwrap();
    assert!(load(&text, &[]).unwrap_err().starts_with("recovery.password_file: "));
}

fn project_file(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn the_full_example_has_every_key_at_its_default() {
    let text = project_file("config/full.yaml");
    let defaults = Config::default().settings();
    assert_eq!(load(&text, &[]).unwrap().settings(), defaults);
    let tree: serde_yaml::Value = serde_yaml::from_str(&text).unwrap();
    for key in defaults.keys() {
        assert!(key.split('.').try_fold(&tree, |tree, part| tree.get(part)).is_some(), "{key}");
    }
    load(&project_file("config/minimal.yaml"), &[]).unwrap();
}

#[test]
fn the_reference_has_every_key_with_its_default() {
    let defaults = Config::default().settings();
    let mut documented = BTreeSet::new();
    let is_key = |line: &&str| line.starts_with("| `") && !line.starts_with("| `spark");
    for row in project_file("docs/configuration.md").lines().filter(is_key) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let key = cells[1].trim_matches('`').to_owned();
        match cells[2].strip_prefix('`').and_then(|cell| cell.strip_suffix('`')) {
            Some(value) => {
                let setting = Override { origin: key.clone(), key: key.clone(), value: value.into() };
                let config = Sources { file: None, overrides: vec![setting] }.load().unwrap();
                assert_eq!(config.settings(), defaults, "{key}");
            }
            None => assert!(["null", "[]"].contains(&defaults[&key].as_str()), "{key}"),
        }
        documented.insert(key);
    }
    assert_eq!(documented, defaults.into_keys().collect());
}
