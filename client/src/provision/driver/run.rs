//! The loop that asks `decide` for the next action and executes it.

use tracing::Instrument;

use super::{spans, state::Driver};
use crate::{
    Error,
    provision::{
        ProvisionError,
        decide::{Aim, Move, Verdict, next_move},
        observed::{Extent, Made, Seen},
    },
};

/// How often one call starts over because somebody else got in between.
const MAX_SURVEYS: usize = 10;
/// Far more than 32 pod sets take, with each of their templates in need of mending.
const MAX_MOVES: usize = 256;

impl Driver<'_> {
    /// After a transient error, the next run goes on from there and still knows what this one created.
    /// After any other, that is taken back.
    pub async fn run(&mut self, aim: &Aim) -> Result<Verdict, ProvisionError> {
        let span = self.spans.provision();
        Box::pin(self.pursue_or_undo(aim)).instrument(span).await
    }

    /// The verdict of a step, if a few reads by name give it. This never writes.
    pub async fn look_quickly(&mut self) -> Result<Option<Verdict>, ProvisionError> {
        let span = self.spans.provision();
        for _ in 0..MAX_MOVES {
            let next = next_move(
                self.description,
                &Aim::Step,
                &self.seen,
                self.clients.connection.now(),
            )?;
            match next {
                Move::Survey => break,
                Move::Finish(verdict) => return Ok(Some(verdict)),
                _ => {}
            }
            match Box::pin(self.carry_out(next, &Aim::Step))
                .instrument(span.clone())
                .await
            {
                Err(error) if error.is_transient() => return Err(error),
                // The long way may need other permissions.
                Err(_) => break,
                Ok(()) => {}
            }
        }
        Ok(None)
    }

    async fn pursue_or_undo(&mut self, aim: &Aim) -> Result<Verdict, ProvisionError> {
        let result = self.pursue(aim).await;
        match &result {
            Err(error) if error.is_transient() => return result,
            Err(_) if !self.seen.made.is_empty() => {
                // The failure that led here matters more to the caller.
                if let Err(error) = self.pursue(&Aim::Undo).await {
                    tracing::warn!(
                        error = &error as &dyn std::error::Error,
                        "cannot undo a failed call"
                    );
                }
            }
            _ => {}
        }
        self.seen.made = Made::default();
        result
    }

    async fn pursue(&mut self, aim: &Aim) -> Result<Verdict, ProvisionError> {
        self.seen = Seen {
            made: std::mem::take(&mut self.seen.made),
            // Whoever runs a step has had its quick look.
            extent: Extent::Stale,
            ..Seen::default()
        };
        let mut surveys = 0;
        for _ in 0..MAX_MOVES {
            let next = next_move(
                self.description,
                aim,
                &self.seen,
                self.clients.connection.now(),
            )?;
            let span = self.spans.for_move(&next);
            match next {
                Move::Finish(verdict) => {
                    span.in_scope(|| spans::log(&verdict));
                    return Ok(verdict);
                }
                Move::Survey if surveys == MAX_SURVEYS => break,
                Move::Survey => surveys += 1,
                _ => {}
            }
            Box::pin(self.carry_out(next, aim)).instrument(span).await?;
        }
        let name = self.description.qualified(&self.description.workload.name);
        Err(Error::Contended(format!("the provision {name}")).into())
    }

    async fn carry_out(&mut self, next: Move, aim: &Aim) -> Result<(), ProvisionError> {
        match next {
            Move::Finish(_) => {}
            Move::Survey => self.survey(aim).await?,
            Move::Skim => self.skim().await?,
            Move::ReadRequest(name) => self.read_request(&name).await?,
            Move::ReadTemplates(names) => self.read_templates(names).await?,
            Move::LookUp(holder) => self.look_up(holder).await?,
            Move::Probe(wanted) => self.probe(&wanted).await?,
            Move::CreateTemplates { request, templates } => {
                self.create_templates(&request, templates).await?
            }
            Move::CreateRequest(request) => self.create_request(&request).await?,
            Move::Adopt(marked) => self.adopt(&marked).await?,
            Move::HandOver { request, templates } => self.hand_over(&request, templates).await?,
            Move::Delete(deletions) => self.delete(&deletions).await?,
            Move::Tidy(deletions) => self.tidy(&deletions).await?,
        }
        Ok(())
    }
}
