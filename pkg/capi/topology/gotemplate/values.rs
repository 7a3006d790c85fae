//! Values as Go's templates hold and print them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value as Json;

pub type Dict = BTreeMap<Rc<str>, Value>;

/// As in Go, all who hold a map see a change to it.
pub type SharedDict = Rc<RefCell<Dict>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    /// What sprig's arithmetic gives, and a parameter of type `int` refuses.
    Int64(i64),
    Uint(u64),
    Float(f64),
    String(Rc<str>),
    List(Rc<[Value]>),
    Map(SharedDict),
    Version(Rc<GoVersion>),
}

/// What `semver` gives.
#[derive(Clone, Debug, PartialEq)]
pub struct GoVersion {
    pub parsed: semver::Version,
    pub original: String,
    /// One that a method gave is no pointer, and so lacks some methods.
    pub is_pointer: bool,
}

impl Value {
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) | Self::Int64(number) => *number != 0,
            Self::Uint(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            _ => self.len() != Some(0),
        }
    }

    pub fn len(&self) -> Option<usize> {
        match self {
            Self::String(text) => Some(text.len()),
            Self::List(items) => Some(items.len()),
            Self::Map(map) => Some(map.borrow().len()),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// An integer of any type.
    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Int(number) | Self::Int64(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            _ => None,
        }
    }

    /// Go's `reflect.Kind`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Version(version) if version.is_pointer => "ptr",
            Self::Version(_) => "struct",
            _ => self.type_name(),
        }
    }

    /// Go's `%T`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint(_) => "uint64",
            Self::Float(_) => "float64",
            Self::String(_) => "string",
            Self::List(_) => "[]interface {}",
            Self::Map(_) => "map[string]interface {}",
            Self::Version(version) if version.is_pointer => "*semver.Version",
            Self::Version(_) => "semver.Version",
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Self::List(items.into())
    }
}

impl From<Dict> for Value {
    fn from(map: Dict) -> Self {
        Self::Map(Rc::new(map.into()))
    }
}

/// Go's `%v`.
pub fn print(value: &Value) -> String {
    match value {
        Value::Nil => "<nil>".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) | Value::Int64(number) => number.to_string(),
        Value::Uint(number) => number.to_string(),
        Value::Float(number) => print_float(*number),
        Value::String(text) => text.to_string(),
        Value::List(items) => format!(
            "[{}]",
            items.iter().map(print).collect::<Vec<_>>().join(" ")
        ),
        Value::Map(map) => {
            let entry = |(key, value)| format!("{key}:{}", print(value));
            let entries: Vec<_> = map.borrow().iter().map(entry).collect();
            format!("map[{}]", entries.join(" "))
        }
        Value::Version(version) => version.parsed.to_string(),
    }
}

fn print_float(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.into();
    }
    if number.is_nan() || number == 0.0 || (1e-4..1e6).contains(&number.abs()) {
        return number.to_string();
    }
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    format!("{digits}e{exponent:+03}")
}

/// Variables reach the controller's templates through JSON, so every number is a float.
pub fn to_go(value: &Json) -> Value {
    match value {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(items.iter().map(to_go).collect()),
        Json::Object(map) => {
            let entry = |(key, value): (&String, _)| (key.as_str().into(), to_go(value));
            map.iter().map(entry).collect::<Dict>().into()
        }
    }
}

pub fn to_json(value: &Value) -> Json {
    match value {
        Value::Nil => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) | Value::Int64(number) => (*number).into(),
        Value::Uint(number) => (*number).into(),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 9e18 => {
            (*number as i64).into()
        }
        Value::Float(number) => (*number).into(),
        Value::String(_) | Value::Version(_) => print(value).into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => (map.borrow().iter())
            .map(|(key, value)| (key.to_string(), to_json(value)))
            .collect(),
    }
}
