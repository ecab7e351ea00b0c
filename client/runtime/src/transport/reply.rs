//! Reading an answer.

use std::io;

use bytes::Bytes;
use futures::{AsyncBufRead, AsyncBufReadExt, Stream, TryStreamExt, stream};
use kube::{client::Body, core::Status};
use serde::de::DeserializeOwned;

use super::exchange::{Chunks, ExchangeError, Transport};
use crate::{Call, Error};

/// How much of an error response is read. The server's largest request is smaller, and a `Status` may quote it.
const MAX_ERROR_BYTES: usize = 4 << 20;
/// How many characters are quoted of an error response that is not a `Status`, such as a proxy's error page.
const MAX_QUOTED_CHARS: usize = 200;

/// A successful answer whose body is still to be read.
pub(crate) struct Reply {
    pub call: Call,
    body: Chunks,
}

impl Reply {
    pub(super) async fn to(
        request: http::Request<Vec<u8>>,
        call: Call,
        transport: &Transport,
    ) -> Result<Self, Error> {
        let response = transport.exchange(request.map(Body::from)).await;
        let (head, body) = response.map_err(|error| error.during(&call))?.into_parts();
        let mut reply = Self { call, body };
        if head.status.is_success() {
            return Ok(reply);
        }
        let body = reply.bytes(MAX_ERROR_BYTES).await?;
        let status = match serde_json::from_slice::<Status>(&body) {
            Ok(status) if status.is_failure() => status,
            _ => Status::failure(&excerpt(&body), ""),
        };
        Err(Error::from_status(
            reply.call,
            status.with_code(head.status.as_u16()),
        ))
    }

    /// The next piece of the body. Do not call it again after `None` or an error.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        self.body
            .try_next()
            .await
            .map_err(|error| error.during(&self.call))
    }

    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T, Error> {
        serde_json::from_slice(&self.bytes(usize::MAX).await?)
            .map_err(|source| self.call.undecodable(source))
    }

    /// The body's lines, each through `decode`. The stream goes on after a line that cannot be decoded.
    pub fn lines<T>(
        self,
        decode: impl FnMut(&[u8], &Call) -> Result<T, Error>,
    ) -> impl Stream<Item = Result<T, Error>> {
        let reader = self.body.map_err(io::Error::other).into_async_read();
        stream::unfold(
            Some((reader, Vec::new(), self.call, decode)),
            async |state| {
                // The state is `None` once the connection has failed.
                let (mut reader, mut buffer, call, mut decode) = state?;
                match next_line(&mut reader, &mut buffer).await {
                    Ok(Some(line)) => {
                        let item = decode(line, &call);
                        Some((item, Some((reader, buffer, call, decode))))
                    }
                    Ok(None) => None,
                    Err(error) => Some((Err(error.during(&call)), None)),
                }
            },
        )
    }

    /// Reads the body, and stops after the chunk that reaches `limit`.
    async fn bytes(&mut self, limit: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        while bytes.len() < limit
            && let Some(chunk) = self.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

fn excerpt(page: &[u8]) -> String {
    let line = String::from_utf8_lossy(page)
        .split_whitespace()
        .take(MAX_QUOTED_CHARS)
        .collect::<Vec<_>>()
        .join(" ");
    match line.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}

/// The next line that is not blank. One that the end of the body cuts short is dropped.
async fn next_line<'a>(
    reader: &mut (impl AsyncBufRead + Unpin),
    buffer: &'a mut Vec<u8>,
) -> Result<Option<&'a [u8]>, ExchangeError> {
    loop {
        buffer.clear();
        if let Err(error) = reader.read_until(b'\n', buffer).await {
            return Err(error
                .downcast()
                .unwrap_or_else(|other| kube::Error::ReadEvents(other).into()));
        }
        if buffer.pop() != Some(b'\n') {
            return Ok(None);
        }
        if !buffer.trim_ascii().is_empty() {
            return Ok(Some(buffer));
        }
    }
}
