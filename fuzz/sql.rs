//! Any text is classified and parsed, and every expression that comes out is a part of it.
#![no_main]

use spark_dml_proxy::sql::{DoubleQuotes, Expr, Name, Statement};
use spark_dml_proxy::table::Type;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Type::parse(text);
    if let Some(name) = Name::parse(text) {
        assert_eq!(Name::parse(&name.sql()).map(|again| again.parts().len()), Some(name.parts().len()));
    }
    for quotes in [DoubleQuotes::Names, DoubleQuotes::NamesWithEscapes] {
        assert!(!DoubleQuotes::appear_in(&quotes.to_backticks(text)));
    }
    let _ = Expr::of_column_default(text);
    let Some(head) = Statement::classify(text).head() else { return };
    if let Ok(dml) = head.parse() {
        assert!(head.target().is_ok());
        assert!(dml.expressions().iter().all(|expression| text.contains(expression.text())));
    }
});
