//! synccheck: barriers that not all of their threads reach.

use super::Checker;
use crate::model::{Kind, Pass, Tool};

#[derive(Debug)]
pub struct Synccheck;

impl Checker for Synccheck {
    fn pass(&self) -> Pass {
        Pass::Under(Tool::Synccheck)
    }

    fn own_kind(&self) -> Option<Kind> {
        Some(Kind::Barrier)
    }
}
