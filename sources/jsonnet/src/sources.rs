//! The files of a request, as the evaluator imports them.

use std::collections::HashMap;

use rsjsonnet_lang::{
    interner::InternedStr,
    program::{
        Callbacks, EvalError, EvalStackTraceItem, ImportError, NativeError, Program, Thunk, Value,
    },
    span::{SpanContextId, SpanId},
};

use crate::{Request, explain};

pub(crate) struct Sources<'a, 'p> {
    request: &'a Request,
    /// The name of each text that has been parsed.
    names: HashMap<SpanContextId, String>,
    files: HashMap<&'a str, Thunk<'p>>,
    /// Why an imported file does not parse. The evaluator is told only that it does not.
    syntax_error: Option<String>,
}

impl<'a, 'p> Sources<'a, 'p> {
    pub(crate) fn new(request: &'a Request) -> Self {
        Self {
            request,
            names: HashMap::new(),
            files: HashMap::new(),
            syntax_error: None,
        }
    }

    pub(crate) fn load(
        &mut self,
        program: &mut Program<'p>,
        name: &str,
        code: &[u8],
    ) -> Result<Thunk<'p>, String> {
        let (context, _) = program.span_manager_mut().insert_source_context(code.len());
        self.names.insert(context, name.to_owned());
        let loaded = program.load_source(context, code, true, name);
        loaded.map_err(|error| {
            let (span, problem) = explain::load_error(&error);
            let place = self.place(program, span);
            format!("{}: {problem}", place.as_deref().unwrap_or(name))
        })
    }

    pub(crate) fn load_file(
        &mut self,
        program: &mut Program<'p>,
        path: &'a str,
    ) -> Result<Thunk<'p>, String> {
        if let Some(loaded) = self.files.get(path) {
            return Ok(loaded.clone());
        }
        let loaded = self.load(program, path, self.content(path))?;
        self.files.insert(path, loaded.clone());
        Ok(loaded)
    }

    /// The error with the innermost place that is in one of the files.
    pub(crate) fn explain(&mut self, program: &Program<'p>, error: &EvalError) -> String {
        self.syntax_error.take().unwrap_or_else(|| {
            let (spans, problem) = explain::evaluation_error(error);
            let place = spans.into_iter().find_map(|it| self.place(program, it));
            format!(
                "{}: {problem}",
                place.as_ref().unwrap_or(&self.request.main)
            )
        })
    }

    fn content(&self, path: &str) -> &'a [u8] {
        self.request.files.get(path).map_or(&[], |it| &it.content)
    }

    fn place(&self, program: &Program<'p>, span: SpanId) -> Option<String> {
        let (context, start, _) = program.span_manager().get_span(span);
        let name = self.names.get(&context)?;
        let before = self.content(name).get(..start).unwrap_or_default();
        let line = before.split(|byte| *byte == b'\n').count();
        Some(format!("{name}:{line}"))
    }

    fn resolve(
        &self,
        program: &Program<'p>,
        from: SpanId,
        import: &str,
    ) -> Result<&'a str, ImportError> {
        let (context, ..) = program.span_manager().get_span(from);
        let (importer, files) = (self.names.get(&context), &self.request.files);
        let path = importer.and_then(|name| files.get(name)?.imports.get(import));
        path.map(String::as_str).ok_or(ImportError)
    }
}

impl<'p> Callbacks<'p> for Sources<'_, 'p> {
    fn import(
        &mut self,
        program: &mut Program<'p>,
        from: SpanId,
        path: &str,
    ) -> Result<Thunk<'p>, ImportError> {
        let path = self.resolve(program, from, path)?;
        self.load_file(program, path).map_err(|error| {
            self.syntax_error = Some(error);
            ImportError
        })
    }

    fn import_str(
        &mut self,
        program: &mut Program<'p>,
        from: SpanId,
        path: &str,
    ) -> Result<String, ImportError> {
        let content = self.content(self.resolve(program, from, path)?);
        Ok(String::from_utf8_lossy(content).into_owned())
    }

    fn import_bin(
        &mut self,
        program: &mut Program<'p>,
        from: SpanId,
        path: &str,
    ) -> Result<Vec<u8>, ImportError> {
        Ok(self.content(self.resolve(program, from, path)?).to_vec())
    }

    fn trace(&mut self, _: &mut Program<'p>, _: &str, _: &[EvalStackTraceItem]) {}

    fn native_call(
        &mut self,
        _: &mut Program<'p>,
        _: InternedStr<'p>,
        _: &[Value<'p>],
    ) -> Result<Value<'p>, NativeError> {
        Err(NativeError)
    }
}
