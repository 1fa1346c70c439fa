//! The function runner: runs the executables that its operator listed, and nothing else.

use std::{collections::BTreeMap, io, num::NonZero, path::PathBuf, thread};

use tokio::{net::TcpListener, sync::Semaphore};
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

use super::{
    Limits, MAX_MESSAGE, TlsFolder, results,
    wire::{
        EvaluateFunctionRequest, EvaluateFunctionResponse,
        function_evaluator_server::{FunctionEvaluator, FunctionEvaluatorServer},
    },
};
use crate::process::{self, Failure, Finished};

/// Executables by image. An image without a tag or digest stands for all its versions.
pub type FunctionTable = BTreeMap<String, PathBuf>;

/// Serves `evaluator.FunctionEvaluator`.
#[derive(Debug)]
pub struct RunnerServer {
    table: FunctionTable,
    limits: Limits,
    permits: Semaphore,
}

impl RunnerServer {
    /// A runner of the functions in `table`, each run within `limits`.
    pub fn new(table: FunctionTable, limits: Limits) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            table,
            limits,
            permits: Semaphore::new(4 * cores),
        }
    }

    /// Serves functions and gRPC health checks until `shutdown`, then finishes the calls in flight.
    /// With `tls`, it serves only those who have a certificate of its authority.
    pub async fn serve(
        self,
        listener: TcpListener,
        tls: Option<&TlsFolder>,
        shutdown: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter
            .set_serving::<FunctionEvaluatorServer<Self>>()
            .await;
        let mut server = Server::builder();
        if let Some(tls) = tls {
            server = server
                .tls_config(tls.for_server()?)
                .map_err(io::Error::other)?;
        }
        server
            .add_service(health)
            .add_service(FunctionEvaluatorServer::new(self).max_decoding_message_size(MAX_MESSAGE))
            .serve_with_incoming_shutdown(
                TcpIncoming::from(listener).with_nodelay(Some(true)),
                shutdown,
            )
            .await
            .map_err(io::Error::other)
    }

    async fn run(&self, image: &str, input: &[u8]) -> Result<EvaluateFunctionResponse, Status> {
        let program = self
            .table
            .get(image)
            .or_else(|| self.table.get(without_version(image)));
        let program =
            program.ok_or_else(|| Status::not_found("the runner's table has no such image"))?;
        let _permit = self.permits.acquire().await;
        let folder = tempfile::Builder::new()
            .prefix("lockstep-function-")
            .tempdir()?;
        match process::run(
            process::isolated(program, folder.path())?,
            input,
            self.limits,
            None,
        )
        .await
        {
            Ok(Finished {
                status,
                output,
                log,
            }) if status.success() => Ok(EvaluateFunctionResponse {
                resource_list: output,
                log: log.into_bytes(),
            }),
            Ok(Finished {
                status,
                output,
                log,
            }) => Err(Status::internal(
                format!("{status}; {}", results::explain(&output, &log)).trim_end_matches("; "),
            )),
            Err(failure @ Failure::Io(_)) => Err(Status::unavailable(format!("it {failure}"))),
            Err(failure @ Failure::TimedOut(_)) => {
                Err(Status::deadline_exceeded(format!("it {failure}")))
            }
            Err(failure @ (Failure::TooMuchOutput(_) | Failure::TooMuchMemory(_))) => {
                Err(Status::resource_exhausted(format!("it {failure}")))
            }
        }
    }
}

#[tonic::async_trait]
impl FunctionEvaluator for RunnerServer {
    async fn evaluate_function(
        &self,
        request: Request<EvaluateFunctionRequest>,
    ) -> Result<Response<EvaluateFunctionResponse>, Status> {
        let EvaluateFunctionRequest {
            resource_list,
            image,
        } = request.into_inner();
        let outcome = self.run(&image, &resource_list).await;
        // The function's own words go to the caller only: they may quote a Secret.
        let code = outcome
            .as_ref()
            .map_or_else(Status::code, |_| tonic::Code::Ok);
        tracing::info!(image, ?code, "evaluated");
        outcome.map(Response::new)
    }
}

/// `host:5000/name` of `host:5000/name:v1@sha256:…`.
pub(crate) fn without_version(image: &str) -> &str {
    let image = image.split_once('@').map_or(image, |(name, _)| name);
    image
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .map_or(image, |(name, _)| name)
}
