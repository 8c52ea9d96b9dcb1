//! What the cache examples print.

use examples::output_of;

#[test]
fn the_code_table_is_loaded_once_for_each_key() {
    assert_eq!(
        output_of(env!("CARGO_BIN_EXE_code_table")),
        "TR: Turkey (loads so far: 1)\n\
         TR: Turkey (loads so far: 1)\n\
         XX: no such code (loads so far: 2)\n\
         XX: no such code (loads so far: 2)\n\
         TR: Türkiye (loads so far: 2)\n\
         2 of 3 exist (loads so far: 3)\n"
    );
}

#[test]
fn pets_are_under_the_owner_that_sqlite_says() {
    assert_eq!(
        output_of(env!("CARGO_BIN_EXE_pets")),
        r#"at first: ["Rex"] and [] (loads so far: 2)
one added: ["Rex", "Kit"] and [] (loads so far: 2)
moved: ["Kit"] and ["Rex"] (loads so far: 4)
rolled back: ["Kit"] and ["Rex"] (loads so far: 5)
"#
    );
}
