//! The evaluator's errors in words. It has none for them itself.

use std::fmt::Debug;

use heck::ToSnakeCase as _;
use rsjsonnet_lang::{
    lexer::LexError,
    parser::ParseError,
    program::{AnalyzeError, EvalError, EvalErrorKind, EvalStackTraceItem, LoadError},
    span::SpanId,
};

pub(crate) fn load_error(error: &LoadError) -> (SpanId, String) {
    match error {
        LoadError::Lex(
            error @ (LexError::InvalidChar { span, .. }
            | LexError::InvalidUtf8 { span, .. }
            | LexError::UnfinishedMultilineComment { span }
            | LexError::LeadingZeroInNumber { span }
            | LexError::MissingFracDigits { span }
            | LexError::MissingExpDigits { span }
            | LexError::MissingDigitAfterUnderscore { span }
            | LexError::ExpOverflow { span }
            | LexError::InvalidEscapeInString { span, .. }
            | LexError::IncompleteUnicodeEscape { span }
            | LexError::InvalidUtf16EscapeSequence { span, .. }
            | LexError::UnfinishedString { span }
            | LexError::MissingLineBreakAfterTextBlockStart { span }
            | LexError::MissingWhitespaceTextBlockStart { span }
            | LexError::InvalidTextBlockTermination { span }),
        ) => (*span, name_of(error)),
        LoadError::Parse(ParseError::Expected { span, .. }) => (*span, "syntax error".to_owned()),
        LoadError::Analyze(
            error @ (AnalyzeError::UnknownVariable { span, name }
            | AnalyzeError::RepeatedLocalName {
                repeated_span: span,
                name,
                ..
            }
            | AnalyzeError::RepeatedFieldName {
                repeated_span: span,
                name,
                ..
            }
            | AnalyzeError::RepeatedParamName {
                repeated_span: span,
                name,
                ..
            }),
        ) => (*span, format!("{} {name}", name_of(error))),
        LoadError::Analyze(
            error @ (AnalyzeError::SelfOutsideObject { self_span: span }
            | AnalyzeError::SuperOutsideObject { super_span: span }
            | AnalyzeError::DollarOutsideObject { dollar_span: span }
            | AnalyzeError::PositionalArgAfterNamed { arg_span: span }
            | AnalyzeError::TextBlockAsImportPath { span }
            | AnalyzeError::ComputedImportPath { span }),
        ) => (*span, name_of(error)),
    }
}

/// The places that led to the error, the innermost first, and what it is.
pub(crate) fn evaluation_error(error: &EvalError) -> (Vec<SpanId>, String) {
    let named = |name: &str| format!("{} {name}", name_of(&error.kind));
    let (span, problem) = match &error.kind {
        EvalErrorKind::ExplicitError { span, message }
        | EvalErrorKind::AssertFailed {
            span,
            message: Some(message),
        } => (Some(*span), message.clone()),
        EvalErrorKind::Other { span, message } => (*span, message.clone()),
        EvalErrorKind::ImportFailed { span, path } => {
            (Some(*span), format!("{path} is not in the source"))
        }
        EvalErrorKind::UnknownObjectField { span, field_name } => (Some(*span), named(field_name)),
        EvalErrorKind::UnknownCallParam { span, param_name }
        | EvalErrorKind::CallParamNotBound { span, param_name } => (*span, named(param_name)),
        EvalErrorKind::UnknownExtVar { name }
        | EvalErrorKind::InvalidStdFuncArgType {
            func_name: name, ..
        } => (None, named(name)),
        other => (None, name_of(other)),
    };
    let callers = error.stack_trace.iter().rev().map(|item| match item {
        EvalStackTraceItem::Expr { span }
        | EvalStackTraceItem::Variable { span, .. }
        | EvalStackTraceItem::Import { span } => Some(*span),
        EvalStackTraceItem::Call { span, .. }
        | EvalStackTraceItem::ArrayItem { span, .. }
        | EvalStackTraceItem::ObjectField { span, .. } => *span,
        _ => None,
    });
    (span.into_iter().chain(callers.flatten()).collect(), problem)
}

/// `stack overflow` for the variant `StackOverflow`.
fn name_of(variant: &impl Debug) -> String {
    let text = format!("{variant:?}");
    let name = text.split(' ').next().unwrap_or_default();
    name.to_snake_case().replace('_', " ")
}
