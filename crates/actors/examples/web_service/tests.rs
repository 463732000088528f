//! The service, as two agents and a person use it.

use std::fs;
use std::future::poll_fn;
use std::pin::pin;

use actix_web::body::MessageBody;
use actix_web::test::{TestRequest, call_and_read_body, call_service, init_service};
use futures_util::future::join;
use serde_json::json;

use super::*;

#[test]
fn two_agents_and_a_person() {
    actix::System::new().block_on(async {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("acme");
        fs::create_dir(&root).unwrap();
        fs::write(root.join(".env"), "KEY=1\n").unwrap();
        fs::write(root.join("app.json"), "{\n\"port\": 80\n}\n").unwrap();
        let tenants = Data::new(Tenants::new(folder.path().into()));
        let app = init_service(App::new().app_data(tenants.clone()).configure(routes)).await;
        let post = async |path: &str, body: Value| {
            let request = TestRequest::post().uri(&format!("/acme/{path}")).set_json(body);
            String::from_utf8(call_and_read_body(&app, request.to_request()).await.into()).unwrap()
        };
        let edit = |old, new| json!({"path": "app.json", "old_string": old, "new_string": new, "note": "a new port"});
        let events = call_service(&app, TestRequest::get().uri("/acme/events").to_request()).await;

        assert!(post("ann/tools/read", json!({"path": ".env"})).await.contains("permission_denied"));
        post("ann/tools/read", json!({"path": "app.json"})).await;
        assert!(post("ann/tools/edit", edit("80", "80,")).await.contains("not be JSON"));

        // The sub-agent needs no read of its own.
        post("ann/forks/bob", json!(null)).await;
        assert!(post("bob/tools/edit", edit("80", "81")).await.contains(r#""is_error":false"#));
        let mut events = pin!(events.into_body());
        let event = poll_fn(|context| events.as_mut().poll_next(context)).await.unwrap().unwrap();
        assert!(str::from_utf8(&event).unwrap().contains(r#""by":"bob","note":"a new port""#));

        let write = json!({"path": "app.json", "content": "{}\n"});
        assert!(post("bob/tools/write", write.clone()).await.contains(r#""approval":1"#));
        assert!(post("bob/approvals/1", json!(false)).await.contains("declined"));
        assert!(post("bob/tools/write", write).await.contains("+{}"));
        assert!(fs::read_to_string(root.join("app.json")).unwrap().contains("81"));
        assert!(post("bob/approvals/2", json!(true)).await.contains(r#""is_error":false"#));

        // An edit that waits for a locked file is given up.
        let lock = tenants.files("acme").unwrap().lock(["app.json"]).await.unwrap();
        let stopped = join(post("bob/tools/edit", edit("{}", "[]")), post("bob/stop", json!(null)));
        assert!(stopped.await.0.contains("cancelled"));
        drop(lock);
        tenants.shutdown().await;
        assert_eq!(fs::read_to_string(root.join("app.json")).unwrap(), "{}\n");
    });
}
