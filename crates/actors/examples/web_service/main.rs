//! A web service that runs agents for many tenants.
//!
//! ```sh
//! mkdir -p tenants/acme
//! cargo run -p fileward --example web_service -- tenants &
//! curl -N localhost:8080/acme/events &
//! curl localhost:8080/acme/ann/tools/write --json '{"path": "app.json", "content": "{}\n"}'
//! curl localhost:8080/acme/ann/approvals/1 --json true
//! ```
//!
//! It has no login, so it listens on this machine only.

mod agent;
mod tenants;
#[cfg(test)]
mod tests;

use actix_web::error::{ErrorBadRequest, ErrorInternalServerError, ErrorNotFound};
use actix_web::web::{self, Bytes, Data, Json, Path, ServiceConfig};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, Result};
use fileward::WatchRequest;
use futures_util::StreamExt;
use serde_json::Value;

use self::agent::{Decide, Delegate, Outcome, Stop, UseTool};
use self::tenants::Tenants;

fn routes(config: &mut ServiceConfig) {
    config
        .route("/{tenant}/events", web::get().to(events))
        .route("/{tenant}/{agent}/tools/{tool}", web::post().to(use_tool))
        .route("/{tenant}/{agent}/approvals/{number}", web::post().to(decide))
        .route("/{tenant}/{agent}/forks/{name}", web::post().to(fork))
        .route("/{tenant}/{agent}/stop", web::post().to(stop));
}

/// The tenant's changes as server-sent events. A browser that connects again misses none.
async fn events(
    tenants: Data<Tenants>,
    tenant: Path<String>,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let mut watch = WatchRequest::new();
    watch.after =
        request.headers().get("Last-Event-ID").and_then(|id| id.to_str().ok()?.parse().ok());
    let files = tenants.files(&tenant).map_err(ErrorNotFound)?;
    let events = files.watch(watch).await.map_err(ErrorInternalServerError)?.map(|event| {
        let id = event.id().map_or(String::new(), |id| format!("id: {id}\n"));
        serde_json::to_string(&event).map(|json| Bytes::from(format!("{id}data: {json}\n\n")))
    });
    Ok(HttpResponse::Ok().content_type("text/event-stream").streaming(events))
}

async fn use_tool(
    tenants: Data<Tenants>,
    path: Path<(String, String, String)>,
    arguments: Json<Value>,
) -> Result<Json<Outcome>> {
    let (tenant, agent, tool) = path.into_inner();
    let agent = tenants.agent(&tenant, &agent).map_err(ErrorNotFound)?;
    let outcome = agent.send(UseTool(tool, arguments.0)).await.flatten();
    outcome.map(Json).map_err(ErrorInternalServerError)
}

async fn decide(
    tenants: Data<Tenants>,
    path: Path<(String, String, u64)>,
    approves: Json<bool>,
) -> Result<Json<Outcome>> {
    let agent = tenants.agent(&path.0, &path.1).map_err(ErrorNotFound)?;
    let outcome = agent.send(Decide { approval: path.2, approves: approves.0 }).await;
    outcome
        .map_err(ErrorInternalServerError)?
        .map(Json)
        .ok_or(ErrorNotFound("No such change waits."))
}

async fn fork(
    tenants: Data<Tenants>,
    path: Path<(String, String, String)>,
) -> Result<HttpResponse> {
    let agent = tenants.agent(&path.0, &path.1).map_err(ErrorNotFound)?;
    let forked = agent.send(Delegate(path.2.clone())).await.flatten();
    forked.map_err(ErrorInternalServerError)?.map_err(ErrorBadRequest)?;
    Ok(HttpResponse::Created().finish())
}

async fn stop(tenants: Data<Tenants>, path: Path<(String, String)>) -> Result<HttpResponse> {
    let agent = tenants.agent(&path.0, &path.1).map_err(ErrorNotFound)?;
    agent.send(Stop).await.map_err(ErrorInternalServerError)?;
    Ok(HttpResponse::NoContent().finish())
}

fn main() -> std::io::Result<()> {
    let folder = std::env::args_os().nth(1).unwrap_or("tenants".into());
    actix::System::new().block_on(async {
        let tenants = Data::new(Tenants::new(folder.into()));
        let shared = tenants.clone();
        let server = HttpServer::new(move || App::new().app_data(shared.clone()).configure(routes));
        // An event stream never ends by itself, so it is not waited for.
        server.shutdown_timeout(1).bind(("127.0.0.1", 8080))?.run().await?;
        tenants.shutdown().await;
        Ok(())
    })
}
