//! Jsonnet files. Each is evaluated in a process of its own, which is given the files that it may
//! import, and has limits on its time and its memory.

use std::{env, sync::LazyLock, time::Duration};

use lockstep_jsonnet::{COMMAND, File, Request};
use regex::bytes::Regex;
use tokio::sync::Semaphore;

use crate::{
    Error, Reason, Result, TreePath,
    context::Context,
    document::{Classified, Document},
    process::{self, Failure, Finished, Limits},
    unreadable,
    yaml::{self, Dialect},
};

const LIMITS: Limits = Limits {
    time: Duration::from_secs(30),
    output: yaml::MAX_BYTES,
};
const MEMORY_IN_MIB: u64 = 512;

/// They share the daemon's memory.
static PROCESSES: Semaphore = Semaphore::const_new(2);

/// A byte of a file takes this many in a request.
const REQUEST_BYTES_PER_BYTE: usize = 5;

/// The language has no computed imports, so this finds all. One in a comment does no harm.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"\bimport(?:str|bin)?(?:\s|/\*(?s:.*?)\*/|(?://|#).*\n)*@?(?:"([^"\n]*)"|'([^'\n]*)')"#,
    )
    .expect("the pattern is valid")
});

pub(crate) fn is_program(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".jsonnet")
}

/// The objects that the file at `path` gives.
pub(crate) fn build(context: &Context, path: &TreePath) -> Result<Vec<Document>> {
    let origin = context.source.origin(path);
    context.depend_on(&context.spec.jsonnet);
    let request = request(context, path).map_err(|error| error.at(&origin))?;
    context.host.before_program();
    let output = output_of(run(&request), path)?;
    let nodes = context.reader(Dialect::Kubectl).read_all(&output);
    let nodes = nodes.map_err(|error| error.in_file(&origin))?;
    for node in &nodes {
        unreadable::check_document(node, &origin)?;
    }
    let Classified {
        mut objects,
        skipped,
    } = Classified::new(nodes, &origin)?;
    context.warn_of_skipped(&skipped);
    // The lines are those of the output.
    for object in &mut objects {
        object.origin = origin.clone();
    }
    Ok(objects)
}

fn request(context: &Context, main: &TreePath) -> Result<Request> {
    let spec = &context.spec.jsonnet;
    let mut request = Request {
        main: main.to_string(),
        ext_vars: spec.ext_vars.clone(),
        tlas: spec.tlas.clone(),
        ..Request::default()
    };
    let mut due = vec![main.clone()];
    while let Some(path) = due.pop() {
        if request.files.contains_key(path.as_str()) {
            continue;
        }
        let bytes = context.source.read(&path)?;
        context.budget.spend(REQUEST_BYTES_PER_BYTE * bytes.len())?;
        let mut file = File {
            content: bytes.to_vec(),
            ..File::default()
        };
        for import in IMPORT.captures_iter(&bytes) {
            let (_, [written]) = import.extract();
            let written = String::from_utf8_lossy(written).into_owned();
            if let Some(found) = resolve(context, &path, &written)? {
                file.imports.insert(written, found.to_string());
                due.push(found);
            }
        }
        request.files.insert(path.to_string(), file);
    }
    Ok(request)
}

/// A path that leaves the source names no file.
fn resolve(context: &Context, importer: &TreePath, import: &str) -> Result<Option<TreePath>> {
    let (spec, beside) = (context.spec, importer.parent().unwrap_or_default());
    let folders = [&beside].into_iter().chain(spec.jsonnet.libs.iter().rev());
    for path in folders.chain([&spec.path]).flat_map(|it| it.join(import)) {
        if context.source.is_file(&path)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

fn run(request: &Request) -> Result<Finished, Failure> {
    let mut command = process::isolated(&env::current_exe()?, &env::temp_dir())?;
    command.arg(COMMAND);
    let input = serde_json::to_vec(request).expect("a request is plain data");
    process::block_on(async {
        let _turn = PROCESSES.acquire().await;
        process::run(command, &input, LIMITS, Some(MEMORY_IN_MIB << 20)).await
    })
}

fn output_of(finished: Result<Finished, Failure>, path: &TreePath) -> Result<Vec<u8>> {
    let refuse = |message| Error::new(Reason::JsonnetFailed, message);
    match finished {
        Ok(Finished { status, output, .. }) if status.success() => Ok(output),
        Ok(Finished { status, log, .. }) if status.code() == Some(1) => Err(refuse(log)),
        Ok(_) => Err(refuse(format!(
            "{path}: Jsonnet needs more than the limit of {MEMORY_IN_MIB} MiB of memory, or is nested too deeply"
        ))),
        Err(failure @ Failure::Io(_)) => {
            Err(refuse(format!("{path}: Jsonnet {failure}")).transient())
        }
        Err(failure) => Err(refuse(format!("{path}: Jsonnet {failure}"))),
    }
}
