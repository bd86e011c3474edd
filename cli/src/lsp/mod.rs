//! `ltlc lsp`: a language server on standard input and output.

mod answers;
mod places;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self as note, Notification as _};
use lsp_types::request::{self as ask, Request as _};
use lsp_types::{
    CompletionOptions, OneOf, PublishDiagnosticsParams, ServerCapabilities, TextDocumentSyncKind,
    TextDocumentSyncOptions, Uri,
};
use ltlc::internals::{Document, TextFile};
use ltlc::{Error, ErrorKind};
use serde_json::{Value, from_value, json};

/// A check waits for this much silence, so that of the edits that queued up during the last one,
/// only the newest is checked.
const PAUSE: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Args {
    /// Some clients pass this; there is no other transport
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn main(_: Args) -> Result<(), Error> {
    let (connection, threads) = Connection::stdio();
    connection.initialize(json!(capabilities())).map_err(failure)?;
    let server = Server { connection, documents: BTreeMap::new(), unchecked: BTreeSet::new() };
    let was_shut_down = server.serve()?;
    threads.join().map_err(failure)?;
    if was_shut_down { Ok(()) } else { Err(failure("it left without a shutdown")) }
}

fn failure(why: impl Display) -> Error {
    Error::new(ErrorKind::File, format!("cannot talk to the editor: {why}"))
}

fn capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..Default::default()
    };
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        completion_provider: Some(CompletionOptions::default()),
        document_formatting_provider: Some(OneOf::Left(true)),
        ..Default::default()
    }
}

struct Server {
    connection: Connection,
    /// Those that the editor has open, each with its version.
    documents: BTreeMap<Uri, (Document, i32)>,
    /// Those whose diagnostics are out of date.
    unchecked: BTreeSet<Uri>,
}

impl Server {
    /// Says whether the editor asked for a shutdown before its messages ended.
    fn serve(mut self) -> Result<bool, Error> {
        while let Some(message) = self.next_message()? {
            match message {
                Message::Request(request) => {
                    if self.connection.handle_shutdown(&request).map_err(failure)? {
                        return Ok(true);
                    }
                    self.send(self.answer(request))?;
                }
                // A notification has no answer in which to say that it is malformed.
                Message::Notification(notification) => _ = self.note(notification),
                Message::Response(_) => {}
            }
        }
        Ok(false)
    }

    /// Checks documents while it waits.
    fn next_message(&mut self) -> Result<Option<Message>, Error> {
        while let Some(uri) = self.unchecked.first().cloned() {
            if let Ok(message) = self.connection.receiver.recv_timeout(PAUSE) {
                return Ok(Some(message));
            }
            self.unchecked.remove(&uri);
            self.publish(uri)?;
        }
        Ok(self.connection.receiver.recv().ok())
    }

    fn send(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.connection.sender.send(message.into()).map_err(failure)
    }

    fn note(&mut self, Notification { method, params }: Notification) -> serde_json::Result<()> {
        match method.as_str() {
            note::DidOpenTextDocument::METHOD => {
                let opened =
                    from_value::<lsp_types::DidOpenTextDocumentParams>(params)?.text_document;
                self.set(opened.uri, opened.text, opened.version);
            }
            note::DidChangeTextDocument::METHOD => {
                let mut changed: lsp_types::DidChangeTextDocumentParams = from_value(params)?;
                if let Some(whole) = changed.content_changes.pop() {
                    self.set(changed.text_document.uri, whole.text, changed.text_document.version);
                }
            }
            note::DidCloseTextDocument::METHOD => {
                let closed =
                    from_value::<lsp_types::DidCloseTextDocumentParams>(params)?.text_document;
                self.documents.remove(&closed.uri);
                self.unchecked.insert(closed.uri);
            }
            // Any of them may import the saved file.
            note::DidSaveTextDocument::METHOD => {
                self.unchecked.extend(self.documents.keys().cloned())
            }
            _ => {}
        }
        Ok(())
    }

    fn set(&mut self, uri: Uri, text: String, version: i32) {
        let document = Document::new(TextFile::new(places::path_of(&uri), text));
        self.documents.insert(uri.clone(), (document, version));
        self.unchecked.insert(uri);
    }

    /// A closed document has no diagnostics.
    fn publish(&self, uri: Uri) -> Result<(), Error> {
        let open = self.documents.get(&uri);
        let diagnostics =
            open.map_or(Vec::new(), |(document, _)| answers::diagnostics(document, &uri));
        let params =
            PublishDiagnosticsParams::new(uri, diagnostics, open.map(|&(_, version)| version));
        self.send(Notification::new(note::PublishDiagnostics::METHOD.to_owned(), params))
    }

    fn answer(&self, Request { id, method, params }: Request) -> Response {
        let result = match method.as_str() {
            ask::HoverRequest::METHOD => self.at_position(params, answers::hover),
            ask::GotoDefinition::METHOD => self.at_position(params, answers::definition),
            ask::Completion::METHOD => self.at_position(params, answers::completions),
            ask::Formatting::METHOD => {
                from_value(params).map(|params: lsp_types::DocumentFormattingParams| {
                    let open = self.documents.get(&params.text_document.uri);
                    json!(open.and_then(|(document, _)| answers::formatting(document)))
                })
            }
            _ => {
                let message = format!("ltlc has no `{method}`");
                return Response::new_err(id, ErrorCode::MethodNotFound as i32, message);
            }
        };
        match result {
            Ok(result) => Response::new_ok(id, result),
            Err(why) => Response::new_err(id, ErrorCode::InvalidParams as i32, why.to_string()),
        }
    }

    fn at_position<T: serde::Serialize>(
        &self,
        params: Value,
        answer: fn(&Document, &Uri, u32) -> Option<T>,
    ) -> serde_json::Result<Value> {
        let lsp_types::TextDocumentPositionParams { text_document, position } = from_value(params)?;
        let uri = &text_document.uri;
        let open = self.documents.get(uri).map(|(document, _)| document);
        Ok(json!(open.and_then(|it| answer(it, uri, places::offset(it.source().text(), position)))))
    }
}
