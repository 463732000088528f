//! The ways in which a call reaches fileward, and the ways to stop it.

use std::time::Duration;

use actix::Addr;
use fileward::messages::Operation;
use fileward::{CancellationToken, Fileward};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

/// What can end a call early.
#[derive(Clone, Debug)]
pub enum Brake {
    Token(CancellationToken),
    Timeout(Duration),
}

impl Brake {
    /// The code of a call that it stops.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Token(_) => "cancelled",
            Self::Timeout(_) => "timed_out",
        }
    }

    /// The code that a call has to end in if it is made now.
    pub fn must_stop(&self) -> Option<&'static str> {
        match self {
            Self::Token(token) => token.is_cancelled(),
            Self::Timeout(timeout) => timeout.is_zero(),
        }
        .then(|| self.code())
    }

    /// The code that a call may have ended in by now.
    pub fn may_have_stopped(&self) -> Option<&'static str> {
        self.must_stop().or(matches!(self, Self::Timeout(_)).then(|| self.code()))
    }
}

/// One caller's handle, and its address if the calls go as actix messages.
#[derive(Clone)]
pub struct Client {
    pub ward: Fileward,
    address: Option<Addr<Fileward>>,
    brake: Option<Brake>,
}

impl Client {
    pub fn new(ward: Fileward, by_message: bool) -> Self {
        Self { address: by_message.then(|| ward.address()), ward, brake: None }
    }

    pub fn is_by_message(&self) -> bool {
        self.address.is_some()
    }

    pub fn with_brake(&self, brake: Option<Brake>) -> Self {
        Self { brake, ..self.clone() }
    }

    /// The handle, with the brake.
    pub fn handle(&self) -> Fileward {
        match &self.brake {
            None => self.ward.clone(),
            Some(Brake::Token(token)) => self.ward.with_cancellation(token),
            Some(Brake::Timeout(timeout)) => self.ward.with_timeout(*timeout),
        }
    }

    /// Sends the message, or calls the method that it stands for.
    pub fn send<M: Operation>(&self, message: M) -> BoxFuture<'static, M::Result> {
        match (&self.address, &self.brake) {
            (None, _) => message.call(&self.handle()),
            (Some(to), None) => post(to, message),
            (Some(to), Some(Brake::Token(token))) => post(to, message.with_cancellation(token)),
            (Some(to), Some(Brake::Timeout(timeout))) => post(to, message.with_timeout(*timeout)),
        }
    }
}

fn post<M: Operation>(address: &Addr<Fileward>, message: M) -> BoxFuture<'static, M::Result> {
    address.send(message).map(|answer| answer.expect("an open mailbox")).boxed()
}
