//! `workflow!`.

#[test]
fn workflow() {
    ui_tests::check("workflow");
}
