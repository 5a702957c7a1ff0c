package dev.tfxla;

import static com.tngtech.archunit.base.DescribedPredicate.not;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.belongToAnyOf;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.equivalentTo;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.ArchConfiguration;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.dependencies.SliceAssignment;
import com.tngtech.archunit.library.dependencies.SliceIdentifier;
import java.util.List;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
  /** Each may use only those after it. */
  private static final List<String> LAYERS =
      List.of(
          "dev.tfxla.internal.bridge", // what the Python tool calls
          "dev.tfxla.internal.doctor", // the checks of a machine
          "dev.tfxla.internal.batch", // the queue, and batches of calls or of Spark's rows
          "dev.tfxla.internal.serve", // warm-up, the choice between compiled and plain, statistics
          "dev.tfxla.internal.session", // switching a live Session
          "dev.tfxla.internal.load", // the settings, the folder, the plan
          "dev.tfxla.internal.proof", // whether rows or padding can change an answer
          "dev.tfxla.internal.padding", // buckets, padding and trimming
          "dev.tfxla.internal.runtime", // flags, devices, traces, the disk cache
          "dev.tfxla.internal.rewrite", // changing what a graph asks of XLA
          "dev.tfxla.internal.policy", // what XLA may compile
          "dev.tfxla.internal.graph", // reading a graph
          "dev.tfxla.internal.tensor", // element types, views, scopes
          "dev.tfxla.internal.natives", // reflection, and the differences between releases
          "dev.tfxla.internal");

  static {
    // Reading TensorFlow's generated classes too would take most of the time.
    ArchConfiguration.get().setResolveMissingDependenciesFromClassPath(false);
  }

  private static final JavaClasses LIBRARY =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("dev.tfxla");

  @Test
  void layersUseOnlyThoseBelowThem() {
    classes()
        .that()
        .resideOutsideOfPackage("dev.tfxla")
        .should()
        .resideInAnyPackage(LAYERS.toArray(new String[0]))
        .check(LIBRARY);
    for (int i = 1; i < LAYERS.size(); i++) {
      String[] above = LAYERS.subList(0, i).toArray(new String[0]);
      noClasses()
          .that()
          .resideInAPackage(LAYERS.get(i))
          .should()
          .dependOnClassesThat()
          .resideInAnyPackage(above)
          .check(LIBRARY);
    }
  }

  @Test
  void internalsUseValueTypesButNoEntryPoint() {
    noClasses()
        .that()
        .resideInAPackage("dev.tfxla.internal..")
        .and()
        .resideOutsideOfPackage("dev.tfxla.internal.bridge")
        .should()
        .dependOnClassesThat(
            resideInAPackage("dev.tfxla")
                .and(not(belongToAnyOf(XlaMode.class, XlaOversize.class, XlaException.class)))
                .and(not(equivalentTo(XlaTrace.Kind.class))))
        .check(LIBRARY);
  }

  @Test
  void onlyPublicTypesAreInThePublicPackage() {
    classes()
        .that()
        .resideInAPackage("dev.tfxla")
        .and()
        .areTopLevelClasses()
        .and()
        .doNotHaveSimpleName("package-info")
        .should()
        .bePublic()
        .check(LIBRARY);
  }

  @Test
  void noInternalFilesReferToEachOtherInACircle() {
    SliceAssignment byFile =
        new SliceAssignment() {
          @Override
          public SliceIdentifier getIdentifierOf(JavaClass type) {
            return type.getPackageName().startsWith("dev.tfxla.internal")
                ? SliceIdentifier.of(type.getName().split("\\$")[0])
                : SliceIdentifier.ignore();
          }

          @Override
          public String getDescription() {
            return "the internal files";
          }
        };
    slices().assignedFrom(byFile).should().beFreeOfCycles().check(LIBRARY);
  }
}
