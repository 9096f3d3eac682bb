//! The structs of HiveServer2's protocol. Do not edit: `idl/generate` writes this from `idl/tcli.thrift`.
//!
//! Read them only through [`super::codec::Decoder`], which bounds what they allocate.

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TOutputProtocol, TSerializable, TStructIdentifier,
    TType, field_id, verify_required_field_exists,
};
use thrift::{OrderedFloat, ProtocolError, ProtocolErrorKind};

use super::codec::read_list_of;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProtocolVersion(pub i32);

impl ProtocolVersion {
    pub const V6: ProtocolVersion = ProtocolVersion(5);
    pub const V10: ProtocolVersion = ProtocolVersion(9);
}

impl TSerializable for ProtocolVersion {
    #[allow(clippy::trivially_copy_pass_by_ref)]
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        o_prot.write_i32(self.0)
    }
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<ProtocolVersion> {
        let enum_value = i_prot.read_i32()?;
        Ok(ProtocolVersion::from(enum_value))
    }
}

impl From<i32> for ProtocolVersion {
    fn from(i: i32) -> Self {
        match i {
            5 => ProtocolVersion::V6,
            9 => ProtocolVersion::V10,
            _ => ProtocolVersion(i),
        }
    }
}

impl From<ProtocolVersion> for i32 {
    fn from(e: ProtocolVersion) -> i32 {
        e.0
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FetchOrientation(pub i32);

impl FetchOrientation {
    pub const NEXT: FetchOrientation = FetchOrientation(0);
    pub const PRIOR: FetchOrientation = FetchOrientation(1);
    pub const FIRST: FetchOrientation = FetchOrientation(4);
}

impl TSerializable for FetchOrientation {
    #[allow(clippy::trivially_copy_pass_by_ref)]
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        o_prot.write_i32(self.0)
    }
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<FetchOrientation> {
        let enum_value = i_prot.read_i32()?;
        Ok(FetchOrientation::from(enum_value))
    }
}

impl From<i32> for FetchOrientation {
    fn from(i: i32) -> Self {
        match i {
            0 => FetchOrientation::NEXT,
            1 => FetchOrientation::PRIOR,
            4 => FetchOrientation::FIRST,
            _ => FetchOrientation(i),
        }
    }
}

impl From<FetchOrientation> for i32 {
    fn from(e: FetchOrientation) -> i32 {
        e.0
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StatusCode(pub i32);

impl StatusCode {
    pub const SUCCESS: StatusCode = StatusCode(0);
    pub const SUCCESS_WITH_INFO: StatusCode = StatusCode(1);
    pub const STILL_EXECUTING: StatusCode = StatusCode(2);
    pub const ERROR: StatusCode = StatusCode(3);
}

impl TSerializable for StatusCode {
    #[allow(clippy::trivially_copy_pass_by_ref)]
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        o_prot.write_i32(self.0)
    }
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<StatusCode> {
        let enum_value = i_prot.read_i32()?;
        Ok(StatusCode::from(enum_value))
    }
}

impl From<i32> for StatusCode {
    fn from(i: i32) -> Self {
        match i {
            0 => StatusCode::SUCCESS,
            1 => StatusCode::SUCCESS_WITH_INFO,
            2 => StatusCode::STILL_EXECUTING,
            3 => StatusCode::ERROR,
            _ => StatusCode(i),
        }
    }
}

impl From<StatusCode> for i32 {
    fn from(e: StatusCode) -> i32 {
        e.0
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OperationState(pub i32);

impl OperationState {
    pub const INITIALIZED: OperationState = OperationState(0);
    pub const RUNNING: OperationState = OperationState(1);
    pub const FINISHED: OperationState = OperationState(2);
    pub const CANCELED: OperationState = OperationState(3);
    pub const CLOSED: OperationState = OperationState(4);
    pub const ERROR: OperationState = OperationState(5);
    pub const PENDING: OperationState = OperationState(7);
    pub const TIMED_OUT: OperationState = OperationState(8);
}

impl TSerializable for OperationState {
    #[allow(clippy::trivially_copy_pass_by_ref)]
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        o_prot.write_i32(self.0)
    }
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<OperationState> {
        let enum_value = i_prot.read_i32()?;
        Ok(OperationState::from(enum_value))
    }
}

impl From<i32> for OperationState {
    fn from(i: i32) -> Self {
        match i {
            0 => OperationState::INITIALIZED,
            1 => OperationState::RUNNING,
            2 => OperationState::FINISHED,
            3 => OperationState::CANCELED,
            4 => OperationState::CLOSED,
            5 => OperationState::ERROR,
            7 => OperationState::PENDING,
            8 => OperationState::TIMED_OUT,
            _ => OperationState(i),
        }
    }
}

impl From<OperationState> for i32 {
    fn from(e: OperationState) -> i32 {
        e.0
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TypeId(pub i32);

impl TypeId {
    pub const BOOLEAN: TypeId = TypeId(0);
    pub const BIGINT: TypeId = TypeId(4);
    pub const STRING: TypeId = TypeId(7);
    pub const TIMESTAMP: TypeId = TypeId(8);
}

impl TSerializable for TypeId {
    #[allow(clippy::trivially_copy_pass_by_ref)]
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        o_prot.write_i32(self.0)
    }
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<TypeId> {
        let enum_value = i_prot.read_i32()?;
        Ok(TypeId::from(enum_value))
    }
}

impl From<i32> for TypeId {
    fn from(i: i32) -> Self {
        match i {
            0 => TypeId::BOOLEAN,
            4 => TypeId::BIGINT,
            7 => TypeId::STRING,
            8 => TypeId::TIMESTAMP,
            _ => TypeId(i),
        }
    }
}

impl From<TypeId> for i32 {
    fn from(e: TypeId) -> i32 {
        e.0
    }
}

#[derive(Clone, Default)]
pub struct HandleIdentifier {
    pub guid: Option<Vec<u8>>,
    pub secret: Option<Vec<u8>>,
}

impl TSerializable for HandleIdentifier {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<HandleIdentifier> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<u8>> = None;
        let mut f_2: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = HandleIdentifier { guid: f_1, secret: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("HandleIdentifier");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.guid {
            o_prot.write_field_begin(&TFieldIdentifier::new("guid", TType::String, 1))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.secret {
            o_prot.write_field_begin(&TFieldIdentifier::new("secret", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct SessionHandle {
    pub id: Option<HandleIdentifier>,
}

impl TSerializable for SessionHandle {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<SessionHandle> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<HandleIdentifier> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = HandleIdentifier::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = SessionHandle { id: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("SessionHandle");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.id {
            o_prot.write_field_begin(&TFieldIdentifier::new("id", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct OperationHandle {
    pub id: Option<HandleIdentifier>,
    pub operation_type: Option<i32>,
    pub has_result_set: Option<bool>,
    pub modified_row_count: Option<OrderedFloat<f64>>,
}

impl TSerializable for OperationHandle {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<OperationHandle> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<HandleIdentifier> = None;
        let mut f_2: Option<i32> = None;
        let mut f_3: Option<bool> = None;
        let mut f_4: Option<OrderedFloat<f64>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = HandleIdentifier::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::I32 => {
                    let val = i_prot.read_i32()?;
                    f_2 = Some(val);
                }
                3 if field_ident.field_type == TType::Bool => {
                    let val = i_prot.read_bool()?;
                    f_3 = Some(val);
                }
                4 if field_ident.field_type == TType::Double => {
                    let val = OrderedFloat::from(i_prot.read_double()?);
                    f_4 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret =
            OperationHandle { id: f_1, operation_type: f_2, has_result_set: f_3, modified_row_count: f_4 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("OperationHandle");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.id {
            o_prot.write_field_begin(&TFieldIdentifier::new("id", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.operation_type {
            o_prot.write_field_begin(&TFieldIdentifier::new("operation_type", TType::I32, 2))?;
            o_prot.write_i32(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.has_result_set {
            o_prot.write_field_begin(&TFieldIdentifier::new("has_result_set", TType::Bool, 3))?;
            o_prot.write_bool(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.modified_row_count {
            o_prot.write_field_begin(&TFieldIdentifier::new("modified_row_count", TType::Double, 4))?;
            o_prot.write_double(fld_var.into())?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct OpenSessionRequest {
    pub client_protocol: Option<ProtocolVersion>,
    pub username: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
}

impl TSerializable for OpenSessionRequest {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<OpenSessionRequest> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<ProtocolVersion> = None;
        let mut f_2: Option<Vec<u8>> = None;
        let mut f_3: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::I32 => {
                    let val = ProtocolVersion::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                3 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_3 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = OpenSessionRequest { client_protocol: f_1, username: f_2, password: f_3 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("OpenSessionRequest");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.client_protocol {
            o_prot.write_field_begin(&TFieldIdentifier::new("client_protocol", TType::I32, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.username {
            o_prot.write_field_begin(&TFieldIdentifier::new("username", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.password {
            o_prot.write_field_begin(&TFieldIdentifier::new("password", TType::String, 3))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct GetTablesRequest {
    pub session: SessionHandle,
    pub schema_pattern: String,
    pub table_pattern: String,
}

impl TSerializable for GetTablesRequest {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<GetTablesRequest> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<SessionHandle> = None;
        let mut f_3: Option<String> = None;
        let mut f_4: Option<String> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = SessionHandle::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                3 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_string()?;
                    f_3 = Some(val);
                }
                4 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_string()?;
                    f_4 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        verify_required_field_exists("GetTablesRequest.session", &f_1)?;
        verify_required_field_exists("GetTablesRequest.schema_pattern", &f_3)?;
        verify_required_field_exists("GetTablesRequest.table_pattern", &f_4)?;
        let ret = GetTablesRequest {
            session: f_1.expect("auto-generated code should have checked for presence of required fields"),
            schema_pattern: f_3
                .expect("auto-generated code should have checked for presence of required fields"),
            table_pattern: f_4
                .expect("auto-generated code should have checked for presence of required fields"),
        };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("GetTablesRequest");
        o_prot.write_struct_begin(&struct_ident)?;
        o_prot.write_field_begin(&TFieldIdentifier::new("session", TType::Struct, 1))?;
        self.session.write_to_out_protocol(o_prot)?;
        o_prot.write_field_end()?;
        o_prot.write_field_begin(&TFieldIdentifier::new("schema_pattern", TType::String, 3))?;
        o_prot.write_string(&self.schema_pattern)?;
        o_prot.write_field_end()?;
        o_prot.write_field_begin(&TFieldIdentifier::new("table_pattern", TType::String, 4))?;
        o_prot.write_string(&self.table_pattern)?;
        o_prot.write_field_end()?;
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

/// CloseSession, and the start of GetTables and GetColumns.
#[derive(Clone, Default)]
pub struct SessionRequest {
    pub session: Option<SessionHandle>,
}

impl TSerializable for SessionRequest {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<SessionRequest> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<SessionHandle> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = SessionHandle::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = SessionRequest { session: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("SessionRequest");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.session {
            o_prot.write_field_begin(&TFieldIdentifier::new("session", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct ExecuteStatementRequest {
    pub session: Option<SessionHandle>,
    pub statement: Option<Vec<u8>>,
    pub run_async: Option<bool>,
    pub query_timeout: Option<i64>,
}

impl TSerializable for ExecuteStatementRequest {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<ExecuteStatementRequest> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<SessionHandle> = None;
        let mut f_2: Option<Vec<u8>> = None;
        let mut f_4: Option<bool> = None;
        let mut f_5: Option<i64> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = SessionHandle::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                4 if field_ident.field_type == TType::Bool => {
                    let val = i_prot.read_bool()?;
                    f_4 = Some(val);
                }
                5 if field_ident.field_type == TType::I64 => {
                    let val = i_prot.read_i64()?;
                    f_5 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret =
            ExecuteStatementRequest { session: f_1, statement: f_2, run_async: f_4, query_timeout: f_5 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("ExecuteStatementRequest");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.session {
            o_prot.write_field_begin(&TFieldIdentifier::new("session", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.statement {
            o_prot.write_field_begin(&TFieldIdentifier::new("statement", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.run_async {
            o_prot.write_field_begin(&TFieldIdentifier::new("run_async", TType::Bool, 4))?;
            o_prot.write_bool(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.query_timeout {
            o_prot.write_field_begin(&TFieldIdentifier::new("query_timeout", TType::I64, 5))?;
            o_prot.write_i64(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

/// GetOperationStatus, CancelOperation, CloseOperation, GetResultSetMetadata and GetQueryId.
#[derive(Clone, Default)]
pub struct OperationRequest {
    pub operation: Option<OperationHandle>,
}

impl TSerializable for OperationRequest {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<OperationRequest> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<OperationHandle> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = OperationHandle::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = OperationRequest { operation: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("OperationRequest");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.operation {
            o_prot.write_field_begin(&TFieldIdentifier::new("operation", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct FetchResultsRequest {
    pub operation: Option<OperationHandle>,
    pub orientation: Option<FetchOrientation>,
    pub max_rows: Option<i64>,
    /// 0 for rows, 1 for the log.
    pub fetch_type: Option<i16>,
}

impl TSerializable for FetchResultsRequest {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<FetchResultsRequest> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<OperationHandle> = None;
        let mut f_2: Option<FetchOrientation> = None;
        let mut f_3: Option<i64> = None;
        let mut f_4: Option<i16> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = OperationHandle::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::I32 => {
                    let val = FetchOrientation::read_from_in_protocol(i_prot)?;
                    f_2 = Some(val);
                }
                3 if field_ident.field_type == TType::I64 => {
                    let val = i_prot.read_i64()?;
                    f_3 = Some(val);
                }
                4 if field_ident.field_type == TType::I16 => {
                    let val = i_prot.read_i16()?;
                    f_4 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = FetchResultsRequest { operation: f_1, orientation: f_2, max_rows: f_3, fetch_type: f_4 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("FetchResultsRequest");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.operation {
            o_prot.write_field_begin(&TFieldIdentifier::new("operation", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.orientation {
            o_prot.write_field_begin(&TFieldIdentifier::new("orientation", TType::I32, 2))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.max_rows {
            o_prot.write_field_begin(&TFieldIdentifier::new("max_rows", TType::I64, 3))?;
            o_prot.write_i64(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.fetch_type {
            o_prot.write_field_begin(&TFieldIdentifier::new("fetch_type", TType::I16, 4))?;
            o_prot.write_i16(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

/// Thrift's own reply to a call that failed outside the service.
#[derive(Clone, Default)]
pub struct ApplicationException {
    pub message: Option<Vec<u8>>,
    pub kind: Option<i32>,
}

impl TSerializable for ApplicationException {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<ApplicationException> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<u8>> = None;
        let mut f_2: Option<i32> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::I32 => {
                    let val = i_prot.read_i32()?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = ApplicationException { message: f_1, kind: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("ApplicationException");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.message {
            o_prot.write_field_begin(&TFieldIdentifier::new("message", TType::String, 1))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.kind {
            o_prot.write_field_begin(&TFieldIdentifier::new("kind", TType::I32, 2))?;
            o_prot.write_i32(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct Status {
    pub code: Option<StatusCode>,
    /// The stack trace of an error.
    pub info_messages: Option<Vec<Vec<u8>>>,
    pub sql_state: Option<Vec<u8>>,
    pub error_code: Option<i32>,
    pub error_message: Option<Vec<u8>>,
}

impl TSerializable for Status {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<Status> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<StatusCode> = None;
        let mut f_2: Option<Vec<Vec<u8>>> = None;
        let mut f_3: Option<Vec<u8>> = None;
        let mut f_4: Option<i32> = None;
        let mut f_5: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::I32 => {
                    let val = StatusCode::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::String)?;
                    let mut val: Vec<Vec<u8>> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_0 = i_prot.read_bytes()?;
                        val.push(list_elem_0);
                    }
                    i_prot.read_list_end()?;
                    f_2 = Some(val);
                }
                3 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_3 = Some(val);
                }
                4 if field_ident.field_type == TType::I32 => {
                    let val = i_prot.read_i32()?;
                    f_4 = Some(val);
                }
                5 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_5 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret =
            Status { code: f_1, info_messages: f_2, sql_state: f_3, error_code: f_4, error_message: f_5 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("Status");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.code {
            o_prot.write_field_begin(&TFieldIdentifier::new("code", TType::I32, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.info_messages {
            o_prot.write_field_begin(&TFieldIdentifier::new("info_messages", TType::List, 2))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::String, fld_var.len() as i32))?;
            for e in fld_var {
                o_prot.write_bytes(e)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.sql_state {
            o_prot.write_field_begin(&TFieldIdentifier::new("sql_state", TType::String, 3))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.error_code {
            o_prot.write_field_begin(&TFieldIdentifier::new("error_code", TType::I32, 4))?;
            o_prot.write_i32(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.error_message {
            o_prot.write_field_begin(&TFieldIdentifier::new("error_message", TType::String, 5))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

/// The start of every response but GetQueryId's.
#[derive(Clone, Default)]
pub struct StatusResponse {
    pub status: Option<Status>,
}

impl TSerializable for StatusResponse {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<StatusResponse> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Status> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = Status::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = StatusResponse { status: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("StatusResponse");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.status {
            o_prot.write_field_begin(&TFieldIdentifier::new("status", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct OpenSessionResponse {
    pub status: Option<Status>,
    pub server_protocol: Option<ProtocolVersion>,
    pub session: Option<SessionHandle>,
}

impl TSerializable for OpenSessionResponse {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<OpenSessionResponse> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Status> = None;
        let mut f_2: Option<ProtocolVersion> = None;
        let mut f_3: Option<SessionHandle> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = Status::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::I32 => {
                    let val = ProtocolVersion::read_from_in_protocol(i_prot)?;
                    f_2 = Some(val);
                }
                3 if field_ident.field_type == TType::Struct => {
                    let val = SessionHandle::read_from_in_protocol(i_prot)?;
                    f_3 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = OpenSessionResponse { status: f_1, server_protocol: f_2, session: f_3 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("OpenSessionResponse");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.status {
            o_prot.write_field_begin(&TFieldIdentifier::new("status", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.server_protocol {
            o_prot.write_field_begin(&TFieldIdentifier::new("server_protocol", TType::I32, 2))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.session {
            o_prot.write_field_begin(&TFieldIdentifier::new("session", TType::Struct, 3))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

/// ExecuteStatement, GetTables and GetColumns.
#[derive(Clone, Default)]
pub struct OperationResponse {
    pub status: Option<Status>,
    pub operation: Option<OperationHandle>,
}

impl TSerializable for OperationResponse {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<OperationResponse> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Status> = None;
        let mut f_2: Option<OperationHandle> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = Status::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::Struct => {
                    let val = OperationHandle::read_from_in_protocol(i_prot)?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = OperationResponse { status: f_1, operation: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("OperationResponse");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.status {
            o_prot.write_field_begin(&TFieldIdentifier::new("status", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.operation {
            o_prot.write_field_begin(&TFieldIdentifier::new("operation", TType::Struct, 2))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct GetOperationStatusResponse {
    pub status: Option<Status>,
    pub state: Option<OperationState>,
    pub sql_state: Option<Vec<u8>>,
    pub error_code: Option<i32>,
    pub error_message: Option<Vec<u8>>,
    pub has_result_set: Option<bool>,
    pub modified_row_count: Option<i64>,
}

impl TSerializable for GetOperationStatusResponse {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<GetOperationStatusResponse> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Status> = None;
        let mut f_2: Option<OperationState> = None;
        let mut f_3: Option<Vec<u8>> = None;
        let mut f_4: Option<i32> = None;
        let mut f_5: Option<Vec<u8>> = None;
        let mut f_9: Option<bool> = None;
        let mut f_11: Option<i64> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = Status::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::I32 => {
                    let val = OperationState::read_from_in_protocol(i_prot)?;
                    f_2 = Some(val);
                }
                3 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_3 = Some(val);
                }
                4 if field_ident.field_type == TType::I32 => {
                    let val = i_prot.read_i32()?;
                    f_4 = Some(val);
                }
                5 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_5 = Some(val);
                }
                9 if field_ident.field_type == TType::Bool => {
                    let val = i_prot.read_bool()?;
                    f_9 = Some(val);
                }
                11 if field_ident.field_type == TType::I64 => {
                    let val = i_prot.read_i64()?;
                    f_11 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = GetOperationStatusResponse {
            status: f_1,
            state: f_2,
            sql_state: f_3,
            error_code: f_4,
            error_message: f_5,
            has_result_set: f_9,
            modified_row_count: f_11,
        };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("GetOperationStatusResponse");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.status {
            o_prot.write_field_begin(&TFieldIdentifier::new("status", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.state {
            o_prot.write_field_begin(&TFieldIdentifier::new("state", TType::I32, 2))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.sql_state {
            o_prot.write_field_begin(&TFieldIdentifier::new("sql_state", TType::String, 3))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.error_code {
            o_prot.write_field_begin(&TFieldIdentifier::new("error_code", TType::I32, 4))?;
            o_prot.write_i32(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.error_message {
            o_prot.write_field_begin(&TFieldIdentifier::new("error_message", TType::String, 5))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.has_result_set {
            o_prot.write_field_begin(&TFieldIdentifier::new("has_result_set", TType::Bool, 9))?;
            o_prot.write_bool(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.modified_row_count {
            o_prot.write_field_begin(&TFieldIdentifier::new("modified_row_count", TType::I64, 11))?;
            o_prot.write_i64(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct GetQueryIdResponse {
    pub query_id: String,
}

impl TSerializable for GetQueryIdResponse {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<GetQueryIdResponse> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<String> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_string()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        verify_required_field_exists("GetQueryIdResponse.query_id", &f_1)?;
        let ret = GetQueryIdResponse {
            query_id: f_1.expect("auto-generated code should have checked for presence of required fields"),
        };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("GetQueryIdResponse");
        o_prot.write_struct_begin(&struct_ident)?;
        o_prot.write_field_begin(&TFieldIdentifier::new("query_id", TType::String, 1))?;
        o_prot.write_string(&self.query_id)?;
        o_prot.write_field_end()?;
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct PrimitiveType {
    pub id: TypeId,
}

impl TSerializable for PrimitiveType {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<PrimitiveType> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<TypeId> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::I32 => {
                    let val = TypeId::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        verify_required_field_exists("PrimitiveType.id", &f_1)?;
        let ret = PrimitiveType {
            id: f_1.expect("auto-generated code should have checked for presence of required fields"),
        };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("PrimitiveType");
        o_prot.write_struct_begin(&struct_ident)?;
        o_prot.write_field_begin(&TFieldIdentifier::new("id", TType::I32, 1))?;
        self.id.write_to_out_protocol(o_prot)?;
        o_prot.write_field_end()?;
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct TypeEntry {
    pub primitive: PrimitiveType,
}

impl TSerializable for TypeEntry {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<TypeEntry> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<PrimitiveType> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = PrimitiveType::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        verify_required_field_exists("TypeEntry.primitive", &f_1)?;
        let ret = TypeEntry {
            primitive: f_1.expect("auto-generated code should have checked for presence of required fields"),
        };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("TypeEntry");
        o_prot.write_struct_begin(&struct_ident)?;
        o_prot.write_field_begin(&TFieldIdentifier::new("primitive", TType::Struct, 1))?;
        self.primitive.write_to_out_protocol(o_prot)?;
        o_prot.write_field_end()?;
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct TypeDescription {
    pub entries: Vec<TypeEntry>,
}

impl TSerializable for TypeDescription {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<TypeDescription> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<TypeEntry>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::Struct)?;
                    let mut val: Vec<TypeEntry> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_1 = TypeEntry::read_from_in_protocol(i_prot)?;
                        val.push(list_elem_1);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        verify_required_field_exists("TypeDescription.entries", &f_1)?;
        let ret = TypeDescription {
            entries: f_1.expect("auto-generated code should have checked for presence of required fields"),
        };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("TypeDescription");
        o_prot.write_struct_begin(&struct_ident)?;
        o_prot.write_field_begin(&TFieldIdentifier::new("entries", TType::List, 1))?;
        o_prot.write_list_begin(&TListIdentifier::new(TType::Struct, self.entries.len() as i32))?;
        for e in &self.entries {
            e.write_to_out_protocol(o_prot)?;
        }
        o_prot.write_list_end()?;
        o_prot.write_field_end()?;
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct ColumnDescription {
    pub name: String,
    pub type_description: TypeDescription,
    pub position: i32,
    pub comment: String,
}

impl TSerializable for ColumnDescription {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<ColumnDescription> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<String> = None;
        let mut f_2: Option<TypeDescription> = None;
        let mut f_3: Option<i32> = None;
        let mut f_4: Option<String> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_string()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::Struct => {
                    let val = TypeDescription::read_from_in_protocol(i_prot)?;
                    f_2 = Some(val);
                }
                3 if field_ident.field_type == TType::I32 => {
                    let val = i_prot.read_i32()?;
                    f_3 = Some(val);
                }
                4 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_string()?;
                    f_4 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        verify_required_field_exists("ColumnDescription.name", &f_1)?;
        verify_required_field_exists("ColumnDescription.type_description", &f_2)?;
        verify_required_field_exists("ColumnDescription.position", &f_3)?;
        verify_required_field_exists("ColumnDescription.comment", &f_4)?;
        let ret = ColumnDescription {
            name: f_1.expect("auto-generated code should have checked for presence of required fields"),
            type_description: f_2
                .expect("auto-generated code should have checked for presence of required fields"),
            position: f_3.expect("auto-generated code should have checked for presence of required fields"),
            comment: f_4.expect("auto-generated code should have checked for presence of required fields"),
        };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("ColumnDescription");
        o_prot.write_struct_begin(&struct_ident)?;
        o_prot.write_field_begin(&TFieldIdentifier::new("name", TType::String, 1))?;
        o_prot.write_string(&self.name)?;
        o_prot.write_field_end()?;
        o_prot.write_field_begin(&TFieldIdentifier::new("type_description", TType::Struct, 2))?;
        self.type_description.write_to_out_protocol(o_prot)?;
        o_prot.write_field_end()?;
        o_prot.write_field_begin(&TFieldIdentifier::new("position", TType::I32, 3))?;
        o_prot.write_i32(self.position)?;
        o_prot.write_field_end()?;
        o_prot.write_field_begin(&TFieldIdentifier::new("comment", TType::String, 4))?;
        o_prot.write_string(&self.comment)?;
        o_prot.write_field_end()?;
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct Schema {
    pub columns: Vec<ColumnDescription>,
}

impl TSerializable for Schema {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<Schema> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<ColumnDescription>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::Struct)?;
                    let mut val: Vec<ColumnDescription> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_2 = ColumnDescription::read_from_in_protocol(i_prot)?;
                        val.push(list_elem_2);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        verify_required_field_exists("Schema.columns", &f_1)?;
        let ret = Schema {
            columns: f_1.expect("auto-generated code should have checked for presence of required fields"),
        };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("Schema");
        o_prot.write_struct_begin(&struct_ident)?;
        o_prot.write_field_begin(&TFieldIdentifier::new("columns", TType::List, 1))?;
        o_prot.write_list_begin(&TListIdentifier::new(TType::Struct, self.columns.len() as i32))?;
        for e in &self.columns {
            e.write_to_out_protocol(o_prot)?;
        }
        o_prot.write_list_end()?;
        o_prot.write_field_end()?;
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct GetResultSetMetadataResponse {
    pub status: Status,
    pub schema: Schema,
}

impl TSerializable for GetResultSetMetadataResponse {
    fn read_from_in_protocol(
        i_prot: &mut dyn TInputProtocol,
    ) -> thrift::Result<GetResultSetMetadataResponse> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Status> = None;
        let mut f_2: Option<Schema> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = Status::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::Struct => {
                    let val = Schema::read_from_in_protocol(i_prot)?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        verify_required_field_exists("GetResultSetMetadataResponse.status", &f_1)?;
        verify_required_field_exists("GetResultSetMetadataResponse.schema", &f_2)?;
        let ret = GetResultSetMetadataResponse {
            status: f_1.expect("auto-generated code should have checked for presence of required fields"),
            schema: f_2.expect("auto-generated code should have checked for presence of required fields"),
        };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("GetResultSetMetadataResponse");
        o_prot.write_struct_begin(&struct_ident)?;
        o_prot.write_field_begin(&TFieldIdentifier::new("status", TType::Struct, 1))?;
        self.status.write_to_out_protocol(o_prot)?;
        o_prot.write_field_end()?;
        o_prot.write_field_begin(&TFieldIdentifier::new("schema", TType::Struct, 2))?;
        self.schema.write_to_out_protocol(o_prot)?;
        o_prot.write_field_end()?;
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct BoolCell {
    pub value: Option<bool>,
}

impl TSerializable for BoolCell {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<BoolCell> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<bool> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Bool => {
                    let val = i_prot.read_bool()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = BoolCell { value: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("BoolCell");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(fld_var) = self.value {
            o_prot.write_field_begin(&TFieldIdentifier::new("value", TType::Bool, 1))?;
            o_prot.write_bool(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct ByteCell {
    pub value: Option<i8>,
}

impl TSerializable for ByteCell {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<ByteCell> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<i8> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::I08 => {
                    let val = i_prot.read_i8()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = ByteCell { value: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("ByteCell");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(fld_var) = self.value {
            o_prot.write_field_begin(&TFieldIdentifier::new("value", TType::I08, 1))?;
            o_prot.write_i8(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct ShortCell {
    pub value: Option<i16>,
}

impl TSerializable for ShortCell {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<ShortCell> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<i16> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::I16 => {
                    let val = i_prot.read_i16()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = ShortCell { value: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("ShortCell");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(fld_var) = self.value {
            o_prot.write_field_begin(&TFieldIdentifier::new("value", TType::I16, 1))?;
            o_prot.write_i16(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct IntCell {
    pub value: Option<i32>,
}

impl TSerializable for IntCell {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<IntCell> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<i32> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::I32 => {
                    let val = i_prot.read_i32()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = IntCell { value: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("IntCell");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(fld_var) = self.value {
            o_prot.write_field_begin(&TFieldIdentifier::new("value", TType::I32, 1))?;
            o_prot.write_i32(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct LongCell {
    pub value: Option<i64>,
}

impl TSerializable for LongCell {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<LongCell> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<i64> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::I64 => {
                    let val = i_prot.read_i64()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = LongCell { value: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("LongCell");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(fld_var) = self.value {
            o_prot.write_field_begin(&TFieldIdentifier::new("value", TType::I64, 1))?;
            o_prot.write_i64(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct DoubleCell {
    pub value: Option<OrderedFloat<f64>>,
}

impl TSerializable for DoubleCell {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<DoubleCell> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<OrderedFloat<f64>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Double => {
                    let val = OrderedFloat::from(i_prot.read_double()?);
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = DoubleCell { value: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("DoubleCell");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(fld_var) = self.value {
            o_prot.write_field_begin(&TFieldIdentifier::new("value", TType::Double, 1))?;
            o_prot.write_double(fld_var.into())?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct TextCell {
    pub value: Option<Vec<u8>>,
}

impl TSerializable for TextCell {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<TextCell> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = TextCell { value: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("TextCell");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.value {
            o_prot.write_field_begin(&TFieldIdentifier::new("value", TType::String, 1))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone)]
pub enum Cell {
    Boolean(BoolCell),
    Tinyint(ByteCell),
    Smallint(ShortCell),
    Integer(IntCell),
    Bigint(LongCell),
    Real(DoubleCell),
    Text(TextCell),
}

impl TSerializable for Cell {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<Cell> {
        let mut ret: Option<Cell> = None;
        let mut received_field_count = 0;
        i_prot.read_struct_begin()?;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = BoolCell::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Cell::Boolean(val));
                    }
                    received_field_count += 1;
                }
                2 if field_ident.field_type == TType::Struct => {
                    let val = ByteCell::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Cell::Tinyint(val));
                    }
                    received_field_count += 1;
                }
                3 if field_ident.field_type == TType::Struct => {
                    let val = ShortCell::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Cell::Smallint(val));
                    }
                    received_field_count += 1;
                }
                4 if field_ident.field_type == TType::Struct => {
                    let val = IntCell::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Cell::Integer(val));
                    }
                    received_field_count += 1;
                }
                5 if field_ident.field_type == TType::Struct => {
                    let val = LongCell::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Cell::Bigint(val));
                    }
                    received_field_count += 1;
                }
                6 if field_ident.field_type == TType::Struct => {
                    let val = DoubleCell::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Cell::Real(val));
                    }
                    received_field_count += 1;
                }
                7 if field_ident.field_type == TType::Struct => {
                    let val = TextCell::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Cell::Text(val));
                    }
                    received_field_count += 1;
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                    received_field_count += 1;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        if received_field_count == 0 {
            Err(thrift::Error::Protocol(ProtocolError::new(
                ProtocolErrorKind::InvalidData,
                "received empty union from remote Cell",
            )))
        } else if received_field_count > 1 {
            Err(thrift::Error::Protocol(ProtocolError::new(
                ProtocolErrorKind::InvalidData,
                "received multiple fields for union from remote Cell",
            )))
        } else {
            ret.ok_or_else(|| {
                ProtocolError::new(ProtocolErrorKind::InvalidData, "unknown union field").into()
            })
        }
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("Cell");
        o_prot.write_struct_begin(&struct_ident)?;
        match *self {
            Cell::Boolean(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("boolean", TType::Struct, 1))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Cell::Tinyint(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("tinyint", TType::Struct, 2))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Cell::Smallint(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("smallint", TType::Struct, 3))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Cell::Integer(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("integer", TType::Struct, 4))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Cell::Bigint(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("bigint", TType::Struct, 5))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Cell::Real(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("real", TType::Struct, 6))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Cell::Text(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("text", TType::Struct, 7))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct Row {
    pub cells: Option<Vec<Cell>>,
}

impl TSerializable for Row {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<Row> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<Cell>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::Struct)?;
                    let mut val: Vec<Cell> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_3 = Cell::read_from_in_protocol(i_prot)?;
                        val.push(list_elem_3);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = Row { cells: f_1 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("Row");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.cells {
            o_prot.write_field_begin(&TFieldIdentifier::new("cells", TType::List, 1))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::Struct, fld_var.len() as i32))?;
            for e in fld_var {
                e.write_to_out_protocol(o_prot)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct BoolColumn {
    pub values: Option<Vec<bool>>,
    pub nulls: Option<Vec<u8>>,
}

impl TSerializable for BoolColumn {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<BoolColumn> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<bool>> = None;
        let mut f_2: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::Bool)?;
                    let mut val: Vec<bool> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_4 = i_prot.read_bool()?;
                        val.push(list_elem_4);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = BoolColumn { values: f_1, nulls: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("BoolColumn");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.values {
            o_prot.write_field_begin(&TFieldIdentifier::new("values", TType::List, 1))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::Bool, fld_var.len() as i32))?;
            for e in fld_var {
                o_prot.write_bool(*e)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.nulls {
            o_prot.write_field_begin(&TFieldIdentifier::new("nulls", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct ByteColumn {
    pub values: Option<Vec<i8>>,
    pub nulls: Option<Vec<u8>>,
}

impl TSerializable for ByteColumn {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<ByteColumn> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<i8>> = None;
        let mut f_2: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::I08)?;
                    let mut val: Vec<i8> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_5 = i_prot.read_i8()?;
                        val.push(list_elem_5);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = ByteColumn { values: f_1, nulls: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("ByteColumn");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.values {
            o_prot.write_field_begin(&TFieldIdentifier::new("values", TType::List, 1))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::I08, fld_var.len() as i32))?;
            for e in fld_var {
                o_prot.write_i8(*e)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.nulls {
            o_prot.write_field_begin(&TFieldIdentifier::new("nulls", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct ShortColumn {
    pub values: Option<Vec<i16>>,
    pub nulls: Option<Vec<u8>>,
}

impl TSerializable for ShortColumn {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<ShortColumn> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<i16>> = None;
        let mut f_2: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::I16)?;
                    let mut val: Vec<i16> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_6 = i_prot.read_i16()?;
                        val.push(list_elem_6);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = ShortColumn { values: f_1, nulls: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("ShortColumn");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.values {
            o_prot.write_field_begin(&TFieldIdentifier::new("values", TType::List, 1))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::I16, fld_var.len() as i32))?;
            for e in fld_var {
                o_prot.write_i16(*e)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.nulls {
            o_prot.write_field_begin(&TFieldIdentifier::new("nulls", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct IntColumn {
    pub values: Option<Vec<i32>>,
    pub nulls: Option<Vec<u8>>,
}

impl TSerializable for IntColumn {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<IntColumn> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<i32>> = None;
        let mut f_2: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::I32)?;
                    let mut val: Vec<i32> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_7 = i_prot.read_i32()?;
                        val.push(list_elem_7);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = IntColumn { values: f_1, nulls: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("IntColumn");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.values {
            o_prot.write_field_begin(&TFieldIdentifier::new("values", TType::List, 1))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::I32, fld_var.len() as i32))?;
            for e in fld_var {
                o_prot.write_i32(*e)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.nulls {
            o_prot.write_field_begin(&TFieldIdentifier::new("nulls", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct LongColumn {
    pub values: Option<Vec<i64>>,
    pub nulls: Option<Vec<u8>>,
}

impl TSerializable for LongColumn {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<LongColumn> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<i64>> = None;
        let mut f_2: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::I64)?;
                    let mut val: Vec<i64> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_8 = i_prot.read_i64()?;
                        val.push(list_elem_8);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = LongColumn { values: f_1, nulls: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("LongColumn");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.values {
            o_prot.write_field_begin(&TFieldIdentifier::new("values", TType::List, 1))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::I64, fld_var.len() as i32))?;
            for e in fld_var {
                o_prot.write_i64(*e)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.nulls {
            o_prot.write_field_begin(&TFieldIdentifier::new("nulls", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct DoubleColumn {
    pub values: Option<Vec<OrderedFloat<f64>>>,
    pub nulls: Option<Vec<u8>>,
}

impl TSerializable for DoubleColumn {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<DoubleColumn> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<OrderedFloat<f64>>> = None;
        let mut f_2: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::Double)?;
                    let mut val: Vec<OrderedFloat<f64>> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_9 = OrderedFloat::from(i_prot.read_double()?);
                        val.push(list_elem_9);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = DoubleColumn { values: f_1, nulls: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("DoubleColumn");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.values {
            o_prot.write_field_begin(&TFieldIdentifier::new("values", TType::List, 1))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::Double, fld_var.len() as i32))?;
            for e in fld_var {
                o_prot.write_double((*e).into())?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.nulls {
            o_prot.write_field_begin(&TFieldIdentifier::new("nulls", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct BytesColumn {
    pub values: Option<Vec<Vec<u8>>>,
    pub nulls: Option<Vec<u8>>,
}

impl TSerializable for BytesColumn {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<BytesColumn> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Vec<Vec<u8>>> = None;
        let mut f_2: Option<Vec<u8>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::String)?;
                    let mut val: Vec<Vec<u8>> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_10 = i_prot.read_bytes()?;
                        val.push(list_elem_10);
                    }
                    i_prot.read_list_end()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::String => {
                    let val = i_prot.read_bytes()?;
                    f_2 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = BytesColumn { values: f_1, nulls: f_2 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("BytesColumn");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.values {
            o_prot.write_field_begin(&TFieldIdentifier::new("values", TType::List, 1))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::String, fld_var.len() as i32))?;
            for e in fld_var {
                o_prot.write_bytes(e)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.nulls {
            o_prot.write_field_begin(&TFieldIdentifier::new("nulls", TType::String, 2))?;
            o_prot.write_bytes(fld_var)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone)]
pub enum Column {
    Boolean(BoolColumn),
    Tinyint(ByteColumn),
    Smallint(ShortColumn),
    Integer(IntColumn),
    Bigint(LongColumn),
    Real(DoubleColumn),
    Text(BytesColumn),
    Bytes(BytesColumn),
}

impl TSerializable for Column {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<Column> {
        let mut ret: Option<Column> = None;
        let mut received_field_count = 0;
        i_prot.read_struct_begin()?;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = BoolColumn::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Column::Boolean(val));
                    }
                    received_field_count += 1;
                }
                2 if field_ident.field_type == TType::Struct => {
                    let val = ByteColumn::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Column::Tinyint(val));
                    }
                    received_field_count += 1;
                }
                3 if field_ident.field_type == TType::Struct => {
                    let val = ShortColumn::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Column::Smallint(val));
                    }
                    received_field_count += 1;
                }
                4 if field_ident.field_type == TType::Struct => {
                    let val = IntColumn::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Column::Integer(val));
                    }
                    received_field_count += 1;
                }
                5 if field_ident.field_type == TType::Struct => {
                    let val = LongColumn::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Column::Bigint(val));
                    }
                    received_field_count += 1;
                }
                6 if field_ident.field_type == TType::Struct => {
                    let val = DoubleColumn::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Column::Real(val));
                    }
                    received_field_count += 1;
                }
                7 if field_ident.field_type == TType::Struct => {
                    let val = BytesColumn::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Column::Text(val));
                    }
                    received_field_count += 1;
                }
                8 if field_ident.field_type == TType::Struct => {
                    let val = BytesColumn::read_from_in_protocol(i_prot)?;
                    if ret.is_none() {
                        ret = Some(Column::Bytes(val));
                    }
                    received_field_count += 1;
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                    received_field_count += 1;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        if received_field_count == 0 {
            Err(thrift::Error::Protocol(ProtocolError::new(
                ProtocolErrorKind::InvalidData,
                "received empty union from remote Column",
            )))
        } else if received_field_count > 1 {
            Err(thrift::Error::Protocol(ProtocolError::new(
                ProtocolErrorKind::InvalidData,
                "received multiple fields for union from remote Column",
            )))
        } else {
            ret.ok_or_else(|| {
                ProtocolError::new(ProtocolErrorKind::InvalidData, "unknown union field").into()
            })
        }
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("Column");
        o_prot.write_struct_begin(&struct_ident)?;
        match *self {
            Column::Boolean(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("boolean", TType::Struct, 1))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Column::Tinyint(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("tinyint", TType::Struct, 2))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Column::Smallint(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("smallint", TType::Struct, 3))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Column::Integer(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("integer", TType::Struct, 4))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Column::Bigint(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("bigint", TType::Struct, 5))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Column::Real(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("real", TType::Struct, 6))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Column::Text(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("text", TType::Struct, 7))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
            Column::Bytes(ref f) => {
                o_prot.write_field_begin(&TFieldIdentifier::new("bytes", TType::Struct, 8))?;
                f.write_to_out_protocol(o_prot)?;
                o_prot.write_field_end()?;
            }
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct RowSet {
    pub start_row_offset: Option<i64>,
    pub rows: Option<Vec<Row>>,
    pub columns: Option<Vec<Column>>,
}

impl TSerializable for RowSet {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<RowSet> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<i64> = None;
        let mut f_2: Option<Vec<Row>> = None;
        let mut f_3: Option<Vec<Column>> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::I64 => {
                    let val = i_prot.read_i64()?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::Struct)?;
                    let mut val: Vec<Row> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_11 = Row::read_from_in_protocol(i_prot)?;
                        val.push(list_elem_11);
                    }
                    i_prot.read_list_end()?;
                    f_2 = Some(val);
                }
                3 if field_ident.field_type == TType::List => {
                    let list_ident = read_list_of(i_prot, TType::Struct)?;
                    let mut val: Vec<Column> = Vec::with_capacity(list_ident.size as usize);
                    for _ in 0..list_ident.size {
                        let list_elem_12 = Column::read_from_in_protocol(i_prot)?;
                        val.push(list_elem_12);
                    }
                    i_prot.read_list_end()?;
                    f_3 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = RowSet { start_row_offset: f_1, rows: f_2, columns: f_3 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("RowSet");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(fld_var) = self.start_row_offset {
            o_prot.write_field_begin(&TFieldIdentifier::new("start_row_offset", TType::I64, 1))?;
            o_prot.write_i64(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.rows {
            o_prot.write_field_begin(&TFieldIdentifier::new("rows", TType::List, 2))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::Struct, fld_var.len() as i32))?;
            for e in fld_var {
                e.write_to_out_protocol(o_prot)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.columns {
            o_prot.write_field_begin(&TFieldIdentifier::new("columns", TType::List, 3))?;
            o_prot.write_list_begin(&TListIdentifier::new(TType::Struct, fld_var.len() as i32))?;
            for e in fld_var {
                e.write_to_out_protocol(o_prot)?;
            }
            o_prot.write_list_end()?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}

#[derive(Clone, Default)]
pub struct FetchResultsResponse {
    pub status: Option<Status>,
    pub has_more_rows: Option<bool>,
    pub results: Option<RowSet>,
}

impl TSerializable for FetchResultsResponse {
    fn read_from_in_protocol(i_prot: &mut dyn TInputProtocol) -> thrift::Result<FetchResultsResponse> {
        i_prot.read_struct_begin()?;
        let mut f_1: Option<Status> = None;
        let mut f_2: Option<bool> = None;
        let mut f_3: Option<RowSet> = None;
        loop {
            let field_ident = i_prot.read_field_begin()?;
            if field_ident.field_type == TType::Stop {
                break;
            }
            let field_id = field_id(&field_ident)?;
            match field_id {
                1 if field_ident.field_type == TType::Struct => {
                    let val = Status::read_from_in_protocol(i_prot)?;
                    f_1 = Some(val);
                }
                2 if field_ident.field_type == TType::Bool => {
                    let val = i_prot.read_bool()?;
                    f_2 = Some(val);
                }
                3 if field_ident.field_type == TType::Struct => {
                    let val = RowSet::read_from_in_protocol(i_prot)?;
                    f_3 = Some(val);
                }
                _ => {
                    i_prot.skip(field_ident.field_type)?;
                }
            };
            i_prot.read_field_end()?;
        }
        i_prot.read_struct_end()?;
        let ret = FetchResultsResponse { status: f_1, has_more_rows: f_2, results: f_3 };
        Ok(ret)
    }
    fn write_to_out_protocol(&self, o_prot: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let struct_ident = TStructIdentifier::new("FetchResultsResponse");
        o_prot.write_struct_begin(&struct_ident)?;
        if let Some(ref fld_var) = self.status {
            o_prot.write_field_begin(&TFieldIdentifier::new("status", TType::Struct, 1))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        if let Some(fld_var) = self.has_more_rows {
            o_prot.write_field_begin(&TFieldIdentifier::new("has_more_rows", TType::Bool, 2))?;
            o_prot.write_bool(fld_var)?;
            o_prot.write_field_end()?
        }
        if let Some(ref fld_var) = self.results {
            o_prot.write_field_begin(&TFieldIdentifier::new("results", TType::Struct, 3))?;
            fld_var.write_to_out_protocol(o_prot)?;
            o_prot.write_field_end()?
        }
        o_prot.write_field_stop()?;
        o_prot.write_struct_end()
    }
}
