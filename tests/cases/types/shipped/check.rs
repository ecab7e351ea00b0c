use provreq_client::Connection;

pub async fn run(connection: &Connection) {
    for spec in crate::first_run::check::doubtful_specs() {
        assert!(crate::created::<super::v1::Thing>(connection, &spec).await.is_some(), "{spec}");
    }
}
