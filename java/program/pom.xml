<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.tfxla</groupId>
    <artifactId>tfxla-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <!-- What the parent depends on is optional or provided, and unused here. Users gain no jar. -->
  <artifactId>tfxla-program</artifactId>
  <description>Runs the models that tfxla build has compiled, without TensorFlow</description>

  <properties>
    <module.name>dev.tfxla.program</module.name>
  </properties>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
    </resources>
  </build>
</project>
