use kube::api::PatchParams;
use provreq_client::{Connection, Error, apply::ConditionApply};

use crate::conditions_generated::apply::conditions_v1::{ThingApply, ThingStatusApply};

pub async fn run(connection: &Connection) {
    let things = connection.namespaced::<super::v1::Thing>("default");
    let ready = things.get("sample").await.unwrap().status.unwrap().conditions.remove(0);
    let apply = async |type_: &str, reason: &str| {
        let mut condition = ConditionApply::from(ready.clone()).with_reason(reason);
        condition.type_ = Some(type_.into());
        let thing =
            ThingApply::new("sample").with_status(ThingStatusApply::default().with_conditions([condition]));
        things.apply_status(&PatchParams::apply(type_).force(), &thing).await
    };
    apply("First", "Done").await.unwrap();
    assert_eq!(apply("Second", "Done").await.unwrap().status.unwrap().conditions.len(), 3);
    assert!(matches!(apply("Third", "two words").await, Err(Error::Invalid { .. })));
}
