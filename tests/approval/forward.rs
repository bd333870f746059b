//! A headless `exec` asking the session that started it.

use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use pi_perm::internals::approval::forward::{self, Event, Forwarded, Listener, Silence};
use pi_perm::internals::approval::{Answer, Choice};
use serde_json::{Value, json};

use crate::common::{Fixture, Ran, eventually};
use crate::*;

const INBOX: &str = "~/.pi/agent/sessions/permission-modes-forwarding";

fn fixture() -> (Fixture, Listener) {
    let f = with_notes(Fixture::as_tester());
    let listener = Listener::open(&host(&f), "parent").unwrap();
    (f, listener)
}

fn child(f: &Fixture, folder: &str, script: &str) -> Child {
    let mut command = f.pi_perm(&["exec", "--", script]);
    command
        .env("PI_SUBAGENT_PARENT_SESSION", "parent")
        .env("PI_SESSION_ID", "child");
    command
        .current_dir(f.path(folder))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.spawn().unwrap()
}

fn end(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

fn next_event(listener: &mut Listener) -> Event {
    let mut events = Vec::new();
    eventually("an event in the inbox", || {
        events = listener.poll().unwrap();
        !events.is_empty()
    });
    events.remove(0)
}

fn next_request(listener: &mut Listener) -> Forwarded {
    match next_event(listener) {
        Event::Asked(request) => *request,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_parents_answer_decides() {
    let (f, mut listener) = fixture();
    let asking = child(&f, ".", CAT);
    let request = next_request(&mut listener);
    assert_eq!(
        (request.question.command.as_str(), request.from.as_deref()),
        (CAT, Some("child"))
    );
    listener.answer(&request.id, Choice::Once.into()).unwrap();
    assert_eq!(end(asking).ok(), NOTES);

    let asking = child(&f, ".", CAT);
    let id = next_request(&mut listener).id;
    let note = Some("use the README".into());
    listener
        .answer(
            &id,
            Answer {
                choice: Choice::Deny,
                note,
            },
        )
        .unwrap();
    assert_says(&end(asking).refused(), "the user denied it: use the README");
    assert_eq!(decisions(&f), ["allow by user", "deny by user"]);
}

#[test]
fn always_is_saved_for_the_childs_project() {
    let (f, mut listener) = fixture();
    f.write("~/src/other/file", "");
    let asking = child(&f, "~/src/other", CAT);
    let id = next_request(&mut listener).id;
    listener.answer(&id, Choice::Project.into()).unwrap();
    assert_eq!(end(asking).ok(), NOTES);
    assert_eq!(end(child(&f, "~/src/other", CAT)).ok(), NOTES);
    f.exec(CAT).refused();
}

#[test]
fn a_parent_that_leaves_or_is_not_there_fails_the_child_without_a_wait() {
    let (f, mut listener) = fixture();
    let asking = child(&f, ".", CAT);
    next_request(&mut listener);
    drop(listener);
    assert_says(&end(asking).refused(), "ended before");
    assert_says(&end(child(&f, ".", CAT)).refused(), "not listening");
    assert_eq!(decisions(&f), ["ask by rule"; 2]);
}

#[test]
fn a_child_that_is_killed_or_tires_withdraws_its_question() {
    let (f, mut listener) = fixture();
    let mut asking = child(&f, ".", CAT);
    let request = next_request(&mut listener);
    asking.kill().unwrap();
    asking.wait().unwrap();
    assert!(matches!(next_event(&mut listener), Event::Withdrawn(id) if id == request.id));
    listener.answer(&request.id, Choice::Always.into()).unwrap();
    f.exec(CAT).refused();

    let waited = forward::ask(
        &host(&f),
        "parent",
        request.question,
        Duration::from_millis(60),
    );
    assert_eq!(waited.unwrap(), Err(Silence::TimedOut));
    assert!(listener.poll().unwrap().is_empty());
}

#[test]
fn only_a_reply_that_is_right_in_every_field_allows() {
    let (f, mut listener) = fixture();
    f.write(".env", "A=1\n");
    let inbox = fs::read_dir(f.path(INBOX).join("pi-perm"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::create_dir(inbox.join("replies")).unwrap();
    let mut reply_with = |field: &str, value: Value| {
        let asking = child(&f, ".", "cat .env");
        let request = next_request(&mut listener);
        let challenge = &json!(request)["challenge"];
        let mut reply = json!({
            "version": 1, "id": request.id, "challenge": challenge, "from": "parent", "answer": {"choice": "once"},
        });
        reply[field] = value;
        fs::write(inbox.join("draft"), reply.to_string()).unwrap();
        fs::rename(
            inbox.join("draft"),
            inbox.join(format!("replies/{}.json", request.id)),
        )
        .unwrap();
        let ran = end(asking);
        listener.poll().unwrap();
        ran
    };
    for (field, value) in [
        ("challenge", json!("guess")),
        ("id", json!("other")),
        ("from", json!("child")),
        ("answer", json!({"choice": "always"})),
        ("answer", json!(true)),
    ] {
        assert_says(
            &reply_with(field, value).refused(),
            "did not come from the parent",
        );
    }
    assert_eq!(reply_with("version", json!(1)).ok(), "A=1\n");
}

#[test]
fn no_sandbox_reaches_the_inbox() {
    let (f, _listener) = fixture();
    f.write(
        "try.sh",
        format!("cat ~/notes.txt; cat {INBOX}/*/*/listening && echo read; touch {INBOX}/planted"),
    );
    let ran = f.run(&["exec", "--mode", "trusted", "--", "sh try.sh"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (1, NOTES), "{ran:?}");
    assert!(!f.path(INBOX).join("planted").exists());
}
