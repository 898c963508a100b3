//! Who is let in, and from where.

use axum::http::{Request, StatusCode};
use countersign::{Actor, Engine, StopSignal};
use countersign_ui::{AccessToken, LivePage, Visitor};
use futures_util::StreamExt;
use serde_json::json;

use crate::site::*;

#[tokio::test]
async fn only_the_shell_and_its_files_are_served_with_no_login() {
    let engine = Engine::in_memory();
    let run = start_fix(&engine, "A private goal");
    let site = Site::of(&engine);

    let response = site.send(get(&format!("run={}", run.id())), "").await;
    let policy = response.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    assert_eq!(response.headers()["referrer-policy"], "no-referrer");
    let shell = text_of(response).await;
    assert!(!shell.contains("private"));
    let assets: Vec<&str> =
        shell.split("?asset=").skip(1).filter_map(|it| it.split('"').next()).collect();
    assert!(assets.contains(&"page.js"));
    for asset in assets {
        assert_eq!(site.send(get(&format!("asset={asset}")), "").await.status(), StatusCode::OK);
    }
    assert_eq!(site.send(get("asset=../Cargo.toml"), "").await.status(), StatusCode::NOT_FOUND);

    let cancel = site.screen_of(&run).await.body_of(json!({ "move": "cancel" }));
    assert_eq!(site.send(get("events"), "").await.status(), StatusCode::UNAUTHORIZED);
    assert_eq!(site.send(post(), &cancel).await.status(), StatusCode::UNAUTHORIZED);
    assert!(run.view().unwrap().result.is_none());
}

#[tokio::test]
async fn other_hosts_and_sites_are_refused() {
    let engine = Engine::in_memory();
    let run = start_fix(&engine, "Greet");
    let site = Site::serving(LivePage::new(engine.clone(), login).allow_host("tasks.example:8443"));
    for (host, status) in [
        ("127.0.0.1:9", StatusCode::OK),
        ("[::1]:9", StatusCode::OK),
        ("Tasks.example:8443", StatusCode::OK),
        ("tasks.example", StatusCode::FORBIDDEN),
        ("localhost.other.example", StatusCode::FORBIDDEN),
        ("", StatusCode::FORBIDDEN),
    ] {
        let request = Request::get(format!("{PATH}?events")).header("who", "operator");
        assert_eq!(site.send(request.header("host", host), "").await.status(), status, "{host}");
    }

    let cancel = site.screen_of(&run).await.body_of(json!({ "move": "cancel" }));
    let signed_in = || post().header("who", "operator");
    for (name, value) in [
        ("origin", "https://other.example"),
        ("origin", "http://localhost:3000"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
    ] {
        let response = site.send(signed_in().header(name, value), &cancel).await;
        assert_eq!(response.status(), StatusCode::FORBIDDEN, "{value}");
    }
    assert!(run.view().unwrap().result.is_none());
    let own = signed_in().header("origin", "http://localhost:8000");
    assert_eq!(site.send(own, &cancel).await.status(), StatusCode::OK);
}

#[tokio::test]
async fn the_token_for_one_browser_lets_no_second_one_in() {
    let token = AccessToken::new(Visitor::for_all_owners(Actor::user("operator")));
    let secret_of = |address: String| address.strip_prefix("#token=").unwrap().to_owned();
    let (lasting, once) =
        (secret_of(token.address("")), secret_of(token.address_for_one_browser("")));
    assert!(!format!("{token:?}").contains(&lasting));
    let site = Site::serving(LivePage::new(Engine::in_memory(), token));
    for (secret, browser, is_let_in) in [
        ("", "stranger", false),
        (&lasting[1..], "stranger", false),
        (&once, "first", true),
        (&once, "second", false),
        (&once, "first", true),
        (&lasting, "second", true),
    ] {
        let request = get("events").header("authorization", format!("Bearer {secret}"));
        let response = site.send(request.header("countersign-browser", browser), "").await;
        assert_eq!(response.status().is_success(), is_let_in, "{secret} in {browser}");
    }
}

#[tokio::test]
async fn an_owner_sees_and_moves_only_their_own_runs() {
    let engine = Engine::in_memory();
    let ours = up_for_approval(&engine.for_owner("red"), "Ours");
    let theirs = up_for_approval(&engine.for_owner("blue"), "Theirs");
    let site = Site::of(&engine);
    // The operator's visit leaves both runs' summaries in the server's memory.
    assert_eq!(site.follow("").await.whole_list().await.runs_in("yours").len(), 2);

    let list = site.follow_as("red", "").await.whole_list().await;
    assert_eq!(list.runs_in("yours"), [ours.id().as_str()]);
    let screen = site.follow_as("red", &format!("run={}", theirs.id())).await.next().await;
    assert!(screen.html.contains("cannot be shown") && !screen.html.contains("Theirs"));
    let shown = site.screen_of(&theirs).await;
    assert_eq!(
        site.post_as("red", &shown, json!({ "move": "cancel" })).await.0,
        StatusCode::NOT_FOUND
    );
}

#[tokio::test]
async fn a_visitor_who_is_no_user_only_reads() {
    let engine = Engine::in_memory();
    let run = up_for_approval(&engine, "Greet");
    let site = Site::of(&engine);
    let screen = site.follow_as("reader", &format!("run={}", run.id())).await.next().await;
    assert!(screen.html.contains("It waits for a user") && !screen.html.contains("<form"));
    assert_eq!(
        site.post_as("reader", &screen, json!({ "move": "cancel" })).await.0,
        StatusCode::FORBIDDEN
    );
}

#[tokio::test]
async fn the_stop_signal_ends_a_stream() {
    let stop = StopSignal::new();
    let site = Site::serving(LivePage::new(Engine::in_memory(), login).stopping_on(&stop));
    let mut stream = site.follow("").await;
    stream.until("No runs yet").await;
    stop.stop();
    assert!(stream.0.next().await.is_none());
}
