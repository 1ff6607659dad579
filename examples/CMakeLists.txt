# Each folder is one program, and one test that runs it. The files beside its main.cpp also go
# into `tendril_example_parts`, which tests/examples links.

find_package(ZLIB REQUIRED)
add_compile_options(${TENDRIL_WARNINGS})
set(libraries tendril::tendril absl::flags absl::flags_parse absl::flags_usage absl::str_format
              absl::strings ZLIB::ZLIB)

add_library(tendril_command_line STATIC command_line.cpp)
target_include_directories(tendril_command_line INTERFACE .)
target_link_libraries(tendril_command_line PRIVATE ${libraries})
list(APPEND libraries tendril_command_line)

set(test_arguments_evoformer --shape=1,4,32,2,8,16,8 --blocks=2 --sequences=6 --residues=10
                             --steps=6)
set(test_arguments_fashion_mnist --generated --epochs=2)
set(test_arguments_fashion_cnn --generated --epochs=2)
set(tiny_resnet ${PROJECT_SOURCE_DIR}/tests/fixtures/resnet)
set(test_arguments_resnet --model=${tiny_resnet}/model.safetensors --image=${tiny_resnet}/image.npy
                          --expected=${tiny_resnet}/logits.npy)
set(libraries_fashion_cnn fashion_mnist_parts)

add_library(tendril_example_parts INTERFACE)
target_include_directories(tendril_example_parts INTERFACE .)

file(GLOB mains CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */main.cpp)
find_package(xtensor CONFIG QUIET)
if(xtensor_FOUND)
  set(libraries_xtensor_gradients xtensor)
else()
  message(STATUS "xtensor was not found, so the example xtensor_gradients is left out")
  list(REMOVE_ITEM mains xtensor_gradients/main.cpp)
endif()

find_package(PCRE2 REQUIRED)
file(GLOB language CONFIGURE_DEPENDS language/*.cpp)
add_library(tendril_language STATIC ${language})
target_include_directories(tendril_language INTERFACE .)
target_link_libraries(tendril_language PUBLIC ${libraries} nlohmann_json::nlohmann_json PRIVATE PCRE2::8BIT)
target_link_libraries(tendril_example_parts INTERFACE tendril_language)
set(libraries_gpt2 tendril_language)
set(libraries_llama tendril_language)
set(tiny_llama ${PROJECT_SOURCE_DIR}/tests/fixtures/llama/bytes)
set(tiny_gpt2 ${PROJECT_SOURCE_DIR}/tests/fixtures/gpt2)
set(test_arguments_gpt2 --model=${tiny_gpt2} --train=${tiny_gpt2}/text.txt --steps=120 --length=24
                        --batch_size=8 --learning_rate=0.02 "--prompt=The vine" --temperature=0)
set(test_arguments_llama --model=${tiny_llama} --dtype=int8 --train=${tiny_gpt2}/text.txt --steps=150 --length=24
                         --batch_size=8 --learning_rate=0.01 "--prompt=The vine" --temperature=0)

foreach(main IN LISTS mains)
  cmake_path(GET main PARENT_PATH name)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE ${libraries} ${libraries_${name}})

  file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  list(REMOVE_ITEM parts ${main})
  if(parts)
    add_library(${name}_parts STATIC ${parts})
    target_link_libraries(${name}_parts PRIVATE ${libraries} ${libraries_${name}})
    target_link_libraries(${name} PRIVATE ${name}_parts)
    target_link_libraries(tendril_example_parts INTERFACE ${name}_parts)
  endif()

  if(TENDRIL_BUILD_TESTS)
    add_test(NAME run/${name} COMMAND ${name} ${test_arguments_${name}})
  endif()
endforeach()

# The C that export_controller writes, in a program of its own.
if(NOT CMAKE_CROSSCOMPILING)
  enable_language(C)
  set(exported ${CMAKE_CURRENT_BINARY_DIR}/exported)
  add_custom_command(OUTPUT ${exported}/control.c ${exported}/control.h
                     COMMAND export_controller ${exported} DEPENDS export_controller)
  add_executable(controller_in_c export_controller/fly.c ${exported}/control.c)
  set_target_properties(controller_in_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_include_directories(controller_in_c PRIVATE ${exported})
  target_link_libraries(controller_in_c PRIVATE m)
  if(TENDRIL_BUILD_TESTS)
    add_test(NAME run/controller_in_c COMMAND controller_in_c)
    set_tests_properties(run/controller_in_c PROPERTIES PASS_REGULAR_EXPRESSION
                                                        "after 5 s it leans by 0\\.00")
  endif()
endif()

if(TENDRIL_BUILD_TESTS)
  set_tests_properties(run/fashion_mnist PROPERTIES PASS_REGULAR_EXPRESSION
                                                    "epoch 2/2 .* accuracy (9[0-9]|100)\\.")
  add_test(NAME run/fashion_mnist_reaches_87_percent COMMAND fashion_mnist)
  set_tests_properties(
    run/fashion_mnist_reaches_87_percent
    PROPERTIES PASS_REGULAR_EXPRESSION "epoch 8/8 .* accuracy (8[7-9]|9[0-9])\\."
               SKIP_REGULAR_EXPRESSION "There is no data set" RUN_SERIAL ON)

  set_tests_properties(run/fashion_cnn PROPERTIES PASS_REGULAR_EXPRESSION
                                                  "epoch 2/2 .* accuracy ([5-9][0-9]|100)\\.")
  add_test(NAME run/fashion_cnn_reaches_90_percent COMMAND fashion_cnn)
  set_tests_properties(
    run/fashion_cnn_reaches_90_percent
    PROPERTIES PASS_REGULAR_EXPRESSION "epoch 2/2 .* accuracy 9[0-9]\\."
               SKIP_REGULAR_EXPRESSION "There is no data set" RUN_SERIAL ON)
  set_tests_properties(run/gpt2 run/llama PROPERTIES PASS_REGULAR_EXPRESSION "The vine climbs the wall")

  set_tests_properties(run/fit_ode PROPERTIES PASS_REGULAR_EXPRESSION
                                              "growth +1\\.1[0-9]+ \\+- 0\\.04.*The plot is in")
  set_tests_properties(run/cart_pole PROPERTIES PASS_REGULAR_EXPRESSION "\n 2\\.5 [^\n]* -?0\\.0[0-9]\n")

  set_tests_properties(run/spectral_pde PROPERTIES PASS_REGULAR_EXPRESSION "that fits is 0\\.05\\.")

  set_tests_properties(run/evoformer PROPERTIES PASS_REGULAR_EXPRESSION
                                                "1/6 +loss [2-9]\\..*6/6 +loss 0\\.[0-4]")

  # A process reads TENDRIL_FALLBACK once, so each value needs one of its own.
  set(policies warn error other)
  set(outputs "warning: multiply: toy:0 has no kernel.*pass their tests"
              "^multiply: toy:0 has no kernel.*`error`" "\"other\" is not a policy")
  foreach(policy output IN ZIP_LISTS policies outputs)
    add_test(NAME run/toy_device_fallback_${policy} COMMAND toy_device)
    set_tests_properties(
      run/toy_device_fallback_${policy} PROPERTIES ENVIRONMENT TENDRIL_FALLBACK=${policy}
                                                   PASS_REGULAR_EXPRESSION "${output}")
  endforeach()
endif()
