//! A second warehouse as a second schema. Both know themselves as `db`, and have the same paths.

use spark_dml_proxy::spark::{Error, Rows};

use crate::server::World;
use crate::warehouse::{SessionState, Warehouse, rows};

pub const OTHER: &str = "other";

/// `sql` as a warehouse reads it. The `session` notes which it is for: one that names only paths goes where the last went.
pub fn translate(sql: &str, session: &mut SessionState) -> String {
    let quoted = format!("`{OTHER}`");
    session.is_in_other = sql.contains(&quoted) || (session.is_in_other && !sql.contains("`db`"));
    sql.replace(&quoted, "`db`")
}

impl World {
    pub fn schema(&mut self, is_other: bool) -> &mut Warehouse {
        if is_other { self.other.as_mut().unwrap() } else { &mut self.warehouse }
    }

    pub fn execute(
        &mut self,
        sql: &str,
        is_in_other: bool,
        session: &mut SessionState,
    ) -> Result<Rows, Error> {
        if self.other.is_some() && sql.starts_with("SHOW NAMESPACES") {
            return Ok(rows([["db".into()], [OTHER.into()]]));
        }
        let mut answer = self.schema(is_in_other).execute(sql, session)?;
        for cell in answer.iter_mut().flatten().flatten().filter(|_| is_in_other) {
            *cell = if cell == "db" { OTHER.into() } else { cell.replace(".db.", &format!(".{OTHER}.")) };
        }
        Ok(answer)
    }
}
