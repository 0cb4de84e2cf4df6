;; An interpreter with its program, in format 1. It is a `files` step that fails with the program's text.
(component
  (import "tfbox:script/program@1.0.0" (instance $program (export "read" (func (result (list u8))))))

  (core module $heap
    (memory (export "memory") 1)
    (global $free (mut i32) (i32.const 16))
    (func (export "realloc") (param i32 i32 i32) (param $size i32) (result i32)
      (global.get $free)
      (global.set $free
        (i32.and (i32.add (i32.add (global.get $free) (local.get $size)) (i32.const 7)) (i32.const -8)))))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))
  (core func $read (canon lower (func $program "read") (memory $memory) (realloc $realloc)))

  (core module $main
    (import "host" "memory" (memory 1))
    (import "host" "read" (func $read (param i32)))
    (func (export "run") (param i32 i32 i32 i32 i32 i32) (result i32)
      (i32.store (i32.const 0) (i32.const 1))
      (call $read (i32.const 4))
      (i32.const 0)))
  (core instance $main
    (instantiate $main (with "host" (instance (export "memory" (memory $memory)) (export "read" (func $read))))))

  (type $call (record (field "config" string) (field "context" string)))
  (type $variable (record (field "name" string) (field "value" (option string)) (field "sensitive" bool)))
  (func $run (param "call" $call) (param "variables" (list $variable)) (result (result (error string)))
    (canon lift (core func $main "run") (memory $memory) (realloc $realloc)))
  (instance $files (export "call" (type $call)) (export "variable" (type $variable)) (export "run" (func $run)))
  (export "tfbox:step/files@1.2.0" (instance $files))

  (@custom "tfbox-script" "\01first program"))
