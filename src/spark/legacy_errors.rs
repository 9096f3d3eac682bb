//! The errors that the proxy must tell apart, in the words of the Sparks that give them no class.

/// How a message starts, what else it says, and the class and SQLSTATE that later Sparks give it.
const KNOWN: [(&str, &str, &str, &str); 11] = [
    ("Table or view not found: ", "", "TABLE_OR_VIEW_NOT_FOUND", "42P01"),
    ("Table or view '", "' not found in database", "TABLE_OR_VIEW_NOT_FOUND", "42P01"),
    ("Table not found: ", "", "TABLE_OR_VIEW_NOT_FOUND", "42P01"),
    ("Database '", "' not found", "SCHEMA_NOT_FOUND", "42704"),
    ("Partition not found in table", "", "PARTITIONS_NOT_FOUND", "428FT"),
    ("Path does not exist: ", "", "PATH_NOT_FOUND", "42K03"),
    ("Can not create the managed table", "already exists", "LOCATION_ALREADY_EXISTS", "42710"),
    ("nondeterministic expressions are only allowed", "", "INVALID_NON_DETERMINISTIC_EXPRESSIONS", "42K0E"),
    ("Column '", "' does not exist", "UNRESOLVED_COLUMN", "42703"),
    ("IN/EXISTS predicate sub-queries can only", "", "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY", "0A000"),
    ("Undefined function: ", "", "UNRESOLVED_ROUTINE", "42883"),
];

/// The class and the SQLSTATE.
pub(super) fn classify(message: &str) -> Option<(&'static str, &'static str)> {
    let text = message.strip_prefix("[_LEGACY_ERROR_").and_then(|rest| rest.split_once("] "));
    let text = text.map_or(message, |(_, text)| text);
    let known = KNOWN.iter().find(|(start, part, ..)| text.starts_with(start) && text.contains(part));
    known.map(|&(_, _, class, sql_state)| (class, sql_state))
}

/// Before Spark 4, the error in an EXPLAIN's text has a class and no SQLSTATE.
pub(super) fn state_of(class: &str) -> Option<&'static str> {
    const OF_INSERTS: [(&str, &str); 4] = [
        ("AMBIGUOUS_REFERENCE", "42704"),
        ("DATATYPE_MISMATCH", "42K09"),
        ("INCOMPATIBLE_DATA_FOR_TABLE", "KD000"),
        ("INSERT_COLUMN_ARITY_MISMATCH", "21S01"),
    ];
    let mut known = KNOWN.iter().map(|&(_, _, class, sql_state)| (class, sql_state)).chain(OF_INSERTS);
    known.find(|(known, _)| class.split('.').next() == Some(known)).map(|(_, sql_state)| sql_state)
}
