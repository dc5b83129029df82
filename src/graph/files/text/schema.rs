//! The names and types of the fields in `proto/graph.proto`.

#![allow(dead_code, reason = "every message is listed, also those that are only read in binary")]

pub struct Message(pub &'static [Field]);

pub struct Field {
    pub name: &'static str,
    pub number: u32,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Message(&'static Message),
    Enum(&'static [(&'static str, i32)]),
    Bytes,
    Signed,
    Unsigned,
    Bool,
    Float,
    Double,
    Fixed32,
    Fixed64,
}

include!(concat!(env!("OUT_DIR"), "/graph_schema.rs"));
