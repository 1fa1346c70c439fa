//! Evaluates a Jsonnet program that has no files but those it is given.
//!
//! Nothing here bounds its time or its memory, so a build runs [`evaluate`] in a process of its own.

mod explain;
mod sources;

use std::collections::BTreeMap;

use rsjsonnet_lang::{
    arena::Arena,
    interner::InternedStr,
    program::{Program, Thunk, Value},
};
use serde::{Deserialize, Serialize};

use self::sources::Sources;

/// The command of the `lockstep` program that reads a [`Request`] as JSON, and prints its result.
pub const COMMAND: &str = "evaluate-jsonnet";

/// A program with all that it may read.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Request {
    /// The path of the file to evaluate.
    pub main: String,
    /// That file and those that it imports, by their paths.
    pub files: BTreeMap<String, File>,
    /// What `std.extVar` gives.
    pub ext_vars: Vec<Argument>,
    /// What the program is called with, if it is a function.
    pub tlas: Vec<Argument>,
}

/// One file of a program.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct File {
    /// What is in it.
    pub content: Vec<u8>,
    /// For each of its imports as written, the path of the file that it means.
    pub imports: BTreeMap<String, String>,
}

/// An external variable or a top-level argument.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Argument {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: String,
    /// Whether the value is Jsonnet, and not a string.
    pub code: bool,
}

/// The program's result as JSON, or one line that says where and why it failed.
pub fn evaluate(request: &Request) -> Result<String, String> {
    let arena = Arena::new();
    let (program, sources) = (&mut Program::new(&arena), &mut Sources::new(request));
    for (name, value) in bind(program, sources, &request.ext_vars)? {
        program.add_ext_var(name, &value);
    }
    let arguments = bind(program, sources, &request.tlas)?;
    let main = sources.load_file(program, &request.main)?;
    let mut result = program.eval_value(&main, sources);
    if result.as_ref().is_ok_and(Value::is_function) {
        result = program.eval_call(&main, &[], &arguments, sources);
    }
    let json = result.and_then(|value| program.manifest_json(&value, false));
    json.map_err(|error| sources.explain(program, &error))
}

/// Of two arguments with one name, the later wins.
fn bind<'p>(
    program: &mut Program<'p>,
    sources: &mut Sources<'_, 'p>,
    arguments: &[Argument],
) -> Result<Vec<(InternedStr<'p>, Thunk<'p>)>, String> {
    let by_name: BTreeMap<_, _> = arguments.iter().map(|it| (&it.name, it)).collect();
    let bind = |Argument { name, value, code }: &Argument| {
        let thunk = if *code {
            sources.load(program, &format!("the value of {name}"), value.as_bytes())?
        } else {
            program.value_to_thunk(&Value::string(value))
        };
        Ok((program.intern_str(name), thunk))
    };
    by_name.into_values().map(bind).collect()
}
