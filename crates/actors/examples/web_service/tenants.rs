//! Each tenant's folder, with its rules and its agents.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use actix::{Addr, ArbiterHandle, System};
use fileward::{Error, Fileward, OnStale, Policy, ProposedFile, Result, Verdict};
use futures_util::future::join_all;

use crate::agent::Agent;

pub struct Tenants {
    folder: PathBuf,
    main: ArbiterHandle,
    open: Mutex<HashMap<String, Tenant>>,
}

struct Tenant {
    files: Fileward,
    agents: HashMap<String, Addr<Agent>>,
}

/// Refuses a change that would leave a JSON file broken.
async fn check_syntax(file: ProposedFile) -> Verdict {
    let text = file.new_text().filter(|_| file.path.ends_with(".json"));
    match text.map(|text| serde_json::from_str::<serde_json::Value>(&text)) {
        Some(Err(cause)) => Verdict::Refuse(format!("it would not be JSON any more: {cause}")),
        _ => Verdict::Accept,
    }
}

impl Tenants {
    /// Each folder in `folder` is a tenant. Call it on the main thread.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, main: System::current().arbiter().clone(), open: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Tenant>> {
        self.open.lock().expect("nothing panics under this lock")
    }

    fn with<T>(&self, name: &str, f: impl FnOnce(&mut Tenant) -> Result<T>) -> Result<T> {
        let mut open = self.lock();
        if let Some(tenant) = open.get_mut(name) {
            return f(tenant);
        }
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(Error::invalid("A tenant's name has only letters, digits and dashes."));
        }
        let files = Fileward::builder(self.folder.join(name))
            .on_stale(OnStale::Merge)
            .build()?
            .with_policy(&Policy::new().deny_read(".env"))?
            .with_hook(check_syntax);
        f(open.entry(name.into()).or_insert(Tenant { files, agents: HashMap::new() }))
    }

    pub fn files(&self, tenant: &str) -> Result<Fileward> {
        self.with(tenant, |tenant| Ok(tenant.files.clone()))
    }

    /// Returns the agent with this name, and starts it if it is new. After a fork, its session is
    /// already open.
    pub fn agent(&self, tenant: &str, name: &str) -> Result<Addr<Agent>> {
        self.with(tenant, |Tenant { files, agents }| {
            let session = files.session(name)?;
            Ok(agents
                .entry(name.into())
                .or_insert_with(|| Agent::spawn(&session, &self.main))
                .clone())
        })
    }

    pub async fn shutdown(&self) {
        let closing: Vec<_> = self.lock().values().map(|tenant| tenant.files.shutdown()).collect();
        join_all(closing).await;
    }
}
