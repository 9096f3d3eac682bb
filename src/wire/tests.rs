//! Calls and replies against bytes that are spelled out here, without the generated code.

use proptest::prelude::*;

use super::answers::{Column, Progress};
use super::samples::{Sample, boolean, bytes, damaged, fields, int, list, long, map, message, short};
use super::*;

const CALL: u8 = 1;
const REPLY: u8 = 2;
const EXCEPTION: u8 = 3;

const HANDLE: Handle = Handle { guid: [b'g'; 16], secret: [b's'; 16] };

fn handle() -> Sample {
    fields([(1, fields([(1, bytes(HANDLE.guid)), (2, bytes(HANDLE.secret))])), (2, int(0))])
}

fn call(method: &str, request: Sample) -> Vec<u8> {
    message(CALL, method, fields([(1, request)]))
}

fn reply(method: &str, response: Sample) -> Vec<u8> {
    message(REPLY, method, fields([(0, response)]))
}

fn request(method: &str, request: Sample) -> Request {
    Request::read(call(method, request).into()).unwrap()
}

fn response(method: &str, response: Sample) -> Response {
    Response::read(&reply(method, response)).unwrap()
}

fn success() -> (i16, Sample) {
    (1, fields([(1, int(0))]))
}

fn batch(id: i16, items: Sample) -> Vec<u8> {
    reply("FetchResults", fields([success(), (3, fields([(id, items)]))]))
}

fn rows(batch: &[u8]) -> Vec<String> {
    let text = |row: Vec<Option<String>>| {
        row.into_iter().map(|cell| cell.unwrap_or("NULL".into())).collect::<Vec<_>>().join(" ")
    };
    Response::read(batch).unwrap().rows().into_iter().map(text).collect()
}

fn refusal<T>(outcome: Result<T, Error>) -> &'static str {
    let Err(Error::Malformed(reason)) = outcome else { panic!("it was not refused as malformed") };
    reason
}

#[test]
fn a_statement_is_read_as_it_came_even_if_it_is_not_utf8() {
    let all = fields([(1, handle()), (2, bytes(b"SELECT '\xff'")), (4, boolean(1)), (5, long(30))]);
    let request = request("ExecuteStatement", all);
    assert_eq!(request.statement(), Some(&b"SELECT '\xff'"[..]));
    assert_eq!((request.handle(), request.operation()), (Some(HANDLE), None));
    assert_eq!((request.is_async(), request.query_timeout()), (true, Some(30)));
}

#[test]
fn a_field_of_another_type_is_skipped_as_java_does() {
    // Read by id alone, the number would be a string's length, and the string a struct.
    let odd = [(1, bytes("\x0c\0\x01")), (2, int(i32::MAX)), (4, int(0x0101_0101)), (5, int(30))];
    let read = request("ExecuteStatement", fields(odd));
    assert_eq!((read.handle(), read.statement()), (None, None));
    assert_eq!((read.is_async(), read.query_timeout()), (false, None));

    let read = request("ExecuteStatement", fields([(1, long(-1)), (2, bytes("DELETE FROM t"))]));
    assert_eq!(read.statement(), Some(&b"DELETE FROM t"[..]));
    assert_eq!(request("ExecuteStatement", bytes("\x0b\0\x02")).statement(), None);
    assert!(!request("FetchResults", fields([(4, int(0x0001_0000))])).fetches_log());
    assert!(request("FetchResults", fields([(4, short(1))])).fetches_log());
}

#[test]
fn only_1_is_true_as_in_java() {
    assert!(!request("ExecuteStatement", fields([(4, boolean(2))])).is_async());
}

#[test]
fn a_field_that_comes_twice_is_refused_at_any_depth() {
    let twice = || fields([(2, bytes("SELECT 1")), (2, int(0))]);
    for body in [
        fields([(1, twice())]),
        fields([(1, fields([])), (1, fields([]))]),
        fields([(1, fields([(1, handle()), (3, handle()), (1, handle())]))]),
        fields([(1, fields([(99, twice())]))]),
    ] {
        let read = Request::read(message(CALL, "ExecuteStatement", body).into());
        assert_eq!(refusal(read), "a field that comes twice");
    }
}

#[test]
fn what_is_decoded_is_bounded_but_a_skipped_list_is_not() {
    let numbered = |count, value: &Sample| fields((100..).take(count).map(|id| (id, value.clone())));
    let read = |request| Request::read(call("ExecuteStatement", request).into());
    assert_eq!(refusal(read(numbered(257, &int(0)))), "too many fields");
    assert_eq!(refusal(read(numbered(40, &numbered(40, &int(0))))), "too many values");
    assert!(read(fields([(3, list(vec![int(0); 5000]))])).is_ok());
    assert_eq!(refusal(Response::read(&batch(2, list(vec![fields([]); 1_000_001])))), "too many values");
}

#[test]
fn a_length_or_depth_that_no_scanner_has_checked_is_refused() {
    let start = call("ExecuteStatement", fields([]));
    for rest in [b"\x0b\0\x02\x7f\xff\xff\xff".to_vec(), b"\x0c\0\x09".repeat(100_000)] {
        let unchecked = [&start[..start.len() - 2], &rest].concat();
        assert_eq!(refusal(Request::read(unchecked.into())), "a message that Thrift cannot read");
    }
}

#[test]
fn asynchronous_sets_run_async_and_keeps_every_other_byte() {
    // Other structs have a field 4 too, and the statement's text looks like such a field.
    let execute = |before: Option<Sample>, last: Option<Sample>| {
        let request = [(1, handle()), (9, fields([(4, boolean(0))])), (2, bytes("\x02\0\x04\0"))].into_iter();
        let request = request.chain(before.map(|flag| (4, flag))).chain([(5, long(3))]);
        let request = fields(request.chain(last.map(|flag| (4, flag))));
        message(CALL, "ExecuteStatement", fields([(7, fields([(4, boolean(0))])), (1, request), (8, int(1))]))
    };
    let on = || Some(boolean(1));
    for (given, expected) in [
        (execute(Some(boolean(0)), None), execute(on(), None)),
        (execute(on(), None), execute(on(), None)),
        (execute(Some(bytes("not a bool")), None), execute(on(), None)),
        (execute(None, None), execute(None, on())),
    ] {
        let changed = Request::read(given.into()).unwrap().asynchronous().unwrap();
        assert_eq!(changed.bytes(), expected);
        assert!(changed.is_async());
    }
    assert!(request("FetchResults", fields([(1, handle())])).asynchronous().is_err());
    assert!(request("ExecuteStatement", int(0)).asynchronous().is_err());
}

#[test]
fn short_polls_join_a_sessions_configuration_unless_the_client_chose_a_time() {
    let open = |configuration: Option<Sample>| {
        let given = [(1, int(9)), (2, bytes("alice"))].into_iter().chain(configuration.map(|map| (4, map)));
        request("OpenSession", fields(given))
    };
    let ours = map(bytes("hive.server2.long.polling.timeout"), bytes("200ms"), 1);
    let theirs = map(bytes("use:database"), bytes("sales"), 1);
    let both = [&[11, 11, 0, 0, 0, 2], &theirs.bytes[6..], &ours.bytes[6..]].concat();
    let changed = |configuration| open(configuration).with_short_polls().map(|request| request.bytes());

    assert_eq!(changed(None), Some(open(Some(ours.clone())).bytes()));
    assert_eq!(changed(Some(theirs)), Some(open(Some(Sample { bytes: both, ..ours })).bytes()));
    assert_eq!(
        changed(Some(map(bytes("set:hiveconf:hive.server2.long.polling.timeout"), bytes("9s"), 1))),
        None
    );
    assert_eq!(changed(Some(int(0))), None);
}

#[test]
fn a_reply_with_missing_fields_or_unknown_numbers_is_never_a_success() {
    let blank = Status::Error { sql_state: None, message: "" };
    for method in ["OpenSession", "ExecuteStatement", "GetOperationStatus", "FetchResults", "GetInfo"] {
        let no_response = Response::read(&message(REPLY, method, fields([]))).unwrap();
        let with_status = |status| response(method, fields([(1, status)]));
        for read in [no_response, with_status(fields([])), with_status(fields([(1, int(77))]))] {
            assert_eq!(read.status(), blank);
            assert_eq!((read.session(), read.operation()), (None, None));
            assert_eq!(read.operation_state(), OperationState::Error);
            assert!(read.rows().is_empty() && !read.is_empty_batch());
        }
        assert_eq!(response(method, fields([success()])).status(), Status::Success);
    }
}

#[test]
fn each_state_of_an_operation_is_told_apart() {
    use OperationState::*;
    let state = |n| response("GetOperationStatus", fields([success(), (2, int(n))])).operation_state();
    let expected = [Running, Running, Finished, Canceled, Canceled, Error, Error, Running, Canceled, Error];
    assert_eq!((0..10).map(state).collect::<Vec<_>>(), expected);
}

#[test]
fn an_error_keeps_what_it_has_in_utf8() {
    let status = fields([(1, int(3)), (3, bytes("42000")), (5, bytes(b"\xff"))]);
    let read = response("ExecuteStatement", fields([(1, status)]));
    assert_eq!(read.status(), Status::Error { sql_state: Some("42000"), message: "" });
    let read = Response::read(&message(EXCEPTION, "FetchResults", fields([(1, bytes("no"))]))).unwrap();
    assert_eq!(read.status(), Status::Error { sql_state: None, message: "no" });
    assert_eq!(request("OpenSession", fields([(2, bytes(b"\xff"))])).user(), None);
    assert_eq!(request("OpenSession", fields([(2, bytes("me"))])).user(), Some("me"));
}

#[test]
fn rows_of_every_type_read_the_same_in_both_layouts() {
    let values = [
        (1, boolean(1)),
        (2, Sample { kind: 3, bytes: vec![0xff] }),
        (3, short(2)),
        (4, int(3)),
        (5, long(4)),
        (6, Sample { kind: 4, bytes: 0.5_f64.to_be_bytes().into() }),
        (7, bytes(b"a\xff")),
    ];
    let expected = ["true -1 2 3 4 0.5 a\u{fffd}", "NULL NULL NULL NULL NULL NULL NULL"];
    let column =
        |(id, value): (i16, Sample)| fields([(id, fields([(1, list(vec![value; 2])), (2, bytes([0b10]))]))]);
    assert_eq!(rows(&batch(3, list(values.clone().map(column)))), expected);

    let filled = values.clone().map(|(id, value)| fields([(id, fields([(1, value)]))]));
    let nulls = values.map(|(id, _)| fields([(id, fields([]))]));
    assert_eq!(rows(&batch(2, list([filled, nulls].map(|cells| fields([(1, list(cells))]))))), expected);
}

#[test]
fn a_column_of_an_unexpected_shape_is_not_misread() {
    let column = |id, values| batch(3, list([fields([(id, fields([(1, values)]))])]));
    assert_eq!(rows(&column(7, list([bytes("no bitmap")]))), ["no bitmap"]);
    assert!(rows(&column(7, list([int(i32::MAX)]))).is_empty());
    assert!(Response::read(&column(99, list([int(1)]))).is_err());
}

#[test]
fn the_proxys_own_replies_have_the_fields_that_clients_need() {
    let poll = request("GetOperationStatus", fields([]));
    let failed =
        Progress { state: OperationState::Error, error: Some(("40003", "no")), modified_rows: Some(2) };
    let expected = [
        success(),
        (2, int(5)),
        (3, bytes("40003")),
        (4, int(0)),
        (5, bytes("no")),
        (9, boolean(1)),
        (11, long(2)),
    ];
    assert_eq!(answers::progress(&poll, failed), reply("GetOperationStatus", fields(expected)));

    let fetch = request("FetchResults", fields([]));
    let count = [Column::integers("n", [7])];
    let expected = |set| reply("FetchResults", fields([success(), (2, boolean(0)), (3, set)]));
    let column = fields([(5, fields([(1, list([long(7)])), (2, bytes([0]))]))]);
    let by_column = fields([(1, long(0)), (2, list([])), (3, list([column]))]);
    assert_eq!(answers::batch(&fetch, 0, &count, true), expected(by_column));
    let row = fields([(1, list([fields([(5, fields([(1, long(7))]))])]))]);
    assert_eq!(answers::batch(&fetch, 0, &count, false), expected(fields([(1, long(0)), (2, list([row]))])));
}

/// This stops compiling if a type that holds a handle's secret or a password gets `Debug`.
#[test]
fn a_handle_never_prints() {
    trait AmbiguousIfDebug<Which> {
        fn check() {}
    }
    impl<T> AmbiguousIfDebug<()> for T {}
    impl<T: std::fmt::Debug> AmbiguousIfDebug<u8> for T {}
    <tcli::HandleIdentifier as AmbiguousIfDebug<_>>::check();
    <tcli::OpenSessionRequest as AmbiguousIfDebug<_>>::check();
    <Request as AmbiguousIfDebug<_>>::check();
    let printed = format!("{:?}", OperationHandle::for_statement(HANDLE));
    assert_eq!(printed, "OperationHandle { id: Handle(..), kind: 0 }");
}

fn valid_message() -> impl Strategy<Value = Vec<u8>> {
    let column = fields([(7, fields([(1, list([bytes("a"), bytes("b")])), (2, bytes([1]))]))]);
    prop::sample::select(vec![
        call("ExecuteStatement", fields([(1, handle()), (2, bytes("SELECT 1")), (4, boolean(0))])),
        call("FetchResults", fields([(1, handle()), (2, int(4)), (4, short(1))])),
        reply("ExecuteStatement", fields([success(), (2, handle())])),
        batch(2, list([fields([(1, list([fields([(5, fields([(1, long(7))]))])]))])])),
        batch(3, list([column.clone(), column])),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, ..crate::seeded() })]

    #[test]
    fn no_damaged_message_causes_a_panic(message in damaged(valid_message(), 0)) {
        if let Ok(response) = Response::read(&message) {
            let _ = (response.status(), response.operation(), response.rows());
        }
        if let Ok(request) = Request::read(message.into()) {
            let _ = request.with_handle(Handle::random());
            if let Ok(changed) = request.asynchronous() {
                prop_assert!(changed.is_async());
                prop_assert_eq!((changed.statement(), changed.handle()), (request.statement(), request.handle()));
            }
        }
    }
}
