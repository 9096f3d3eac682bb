//! A message ends at the same byte however it arrives, and whatever the scanner passes can be decoded.
#![no_main]

mod common;

use common::{LIMIT, RUNTIME, channel};
use spark_dml_proxy::error::SqlState;
use spark_dml_proxy::wire::{Handle, Response, answers};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&split, bytes)) = data.split_first() else { return };
    let [whole, parted] = [0, split.into()].map(|split| RUNTIME.block_on(channel(bytes, split).reader.request(LIMIT)));
    match (whole, parted) {
        (Ok(request), Ok(parted)) => {
            assert!(request.bytes() == parted.bytes() && bytes.starts_with(&request.bytes()));
            let _ = (request.statement(), request.query_timeout(), request.with_handle(Handle::random()));
            if let Ok(changed) = request.asynchronous() {
                assert!(changed.is_async() && changed.statement() == request.statement());
            }
            assert!(Response::read(&answers::error(&request, &SqlState::Unsupported, "no")).is_ok());
            if let Ok(response) = Response::read(&request.bytes()) {
                let _ = (response.status(), response.rows(), response.operation(), response.session());
            }
        }
        (Err(unreadable), Err(_)) => drop(unreadable.answer()),
        _ => panic!("the split changed the outcome"),
    }
});
