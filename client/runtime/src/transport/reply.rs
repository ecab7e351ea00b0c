//! One exchange with the server, under a deadline.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, stream};
use http_body_util::BodyExt;
use kube::{client::Body, core::Status};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::{Call, Connection, Error};

/// A successful answer whose body is still to be read.
pub(crate) struct Reply {
    pub call: Call,
    body: Body,
    silence: Duration,
}

impl Reply {
    pub async fn to(
        request: http::Request<Vec<u8>>,
        call: Call,
        connection: &Connection,
    ) -> Result<Self, Error> {
        let silence = connection.timeout;
        let response = match timeout(silence, connection.client().send(request.map(Body::from))).await {
            Ok(Ok(response)) => response,
            Ok(Err(source)) => return Err(Error::Transport { call: call.into(), source: source.into() }),
            Err(_) => return Err(Error::Timeout { call: call.into(), after: silence }),
        };
        let (head, body) = response.into_parts();
        connection.warnings.report(&head.headers);
        let mut reply = Self { call, body, silence };
        if head.status.is_success() {
            return Ok(reply);
        }
        let body = reply.bytes().await?;
        let status = serde_json::from_slice::<Status>(&body).ok().filter(Status::is_failure);
        let status = status.unwrap_or_else(|| Status::failure(String::from_utf8_lossy(&body).trim(), ""));
        Err(Error::from_status(reply.call, status.with_code(head.status.as_u16())))
    }

    /// Lets the body stay silent for this much longer.
    pub fn allow_silence(mut self, extra: Duration) -> Self {
        self.silence = self.silence.saturating_add(extra);
        self
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        match timeout(self.silence, self.body.frame()).await {
            Ok(None) => Ok(None),
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(source))) => {
                Err(Error::Transport { call: self.call.clone().into(), source: source.into() })
            }
            Err(_) => Err(Error::Timeout { call: self.call.clone().into(), after: self.silence }),
        }
    }

    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T, Error> {
        serde_json::from_slice(&self.bytes().await?).map_err(|source| self.call.undecodable(source))
    }

    /// The body's lines, each through `decode`. A line that the end of the body cuts short is dropped.
    pub fn lines<T>(
        self,
        decode: impl FnMut(&[u8], &Call) -> Result<T, Error>,
    ) -> impl Stream<Item = Result<T, Error>> {
        let start = Some((self, Vec::<u8>::new(), 0, decode));
        stream::unfold(start, async |state| {
            let (mut reply, mut buffer, mut start, mut decode) = state?;
            let mut searched = start;
            loop {
                if let Some(found) = memchr::memchr(b'\n', &buffer[searched..]) {
                    let line = &buffer[start..searched + found];
                    start = searched + found + 1;
                    searched = start;
                    if !line.trim_ascii().is_empty() {
                        return Some((decode(line, &reply.call), Some((reply, buffer, start, decode))));
                    }
                    continue;
                }
                buffer.drain(..start);
                (start, searched) = (0, buffer.len());
                match reply.chunk().await {
                    Ok(chunk) => buffer.extend_from_slice(&chunk?),
                    Err(error) => return Some((Err(error), None)),
                }
            }
        })
    }

    async fn bytes(&mut self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

impl Call {
    pub(crate) fn undecodable(&self, source: serde_json::Error) -> Error {
        Error::Decode { call: self.clone().into(), source }
    }
}
