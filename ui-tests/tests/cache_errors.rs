//! `#[cached]`.

#[test]
fn cached() {
    ui_tests::check("cache");
}
