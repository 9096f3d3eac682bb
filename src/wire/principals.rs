//! The two sides of a Kerberos login.

#[derive(Clone)]
pub struct Principals {
    pub own: String,
    pub spark: String,
}
